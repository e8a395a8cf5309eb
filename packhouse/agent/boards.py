"""The blackboard: verified milestones that the agents of one tenant share on one task."""

import secrets
from functools import cache

import msgspec

from packhouse import ids, times
from packhouse.access import rules
from packhouse.agent.desk import Desk
from packhouse.agent.records import check_name
from packhouse.agent.shapes import Milestone, NewMilestone
from packhouse.errors import RequestError, suggest
from packhouse.questions.expanding import expand
from packhouse.traces.replay import replay
from packhouse.traces.sketch import Finder
from packhouse.traces.tickets import LARGEST_BUDGET
from packhouse.traces.today import Sources
from packhouse.verify import verify

MOST_MILESTONES = 1000


class Posted(msgspec.Struct):
    milestone: Milestone
    sources: Sources
    """Of the pack that it was written from."""
    others: list[str]
    """The pack's fragments that are no entity."""


class Board:
    def __init__(self, desk: Desk, kind: str, task: str) -> None:
        check_name(task, "task")
        plan = desk.release.manifest.plan
        labels = rules.labels_of(desk.caller.claims, plan.clearances)
        # A label with a {column} has no row here. Its claim is part of the tenant, whose board this is.
        roles, always = desk.settings.boards.get(kind, {}).values(), rules.fixed(plan.always)
        held = [role for role in roles if rules.admits(rules.audience((role.access.template, *always), {}), labels)]
        if not held:
            raise RequestError(404, "There is no such board. `boards` in packhouse.yml declares each, with its roles.")
        self._reads = {topic for role in held for topic in role.reads}
        self._writes = sorted({topic for role in held for topic in role.writes})
        self._desk, self._task = desk, task
        self._folder = desk.folder(desk.owner.tenant, f"board:{kind}/{task}")

    def post(self, given: NewMilestone) -> Milestone:
        desk = self._desk
        if given.topic not in self._writes:
            raise RequestError(403, f"Your roles do not post to this topic. {suggest(given.topic, self._writes)}")
        replayed = replay(desk.release, desk.caller, given.trace)
        sources = replayed.require_sources()
        report = verify(replayed.assembly, given.text, desk.release)
        if not report.ok:
            flags = " ".join(f"{flag.text}: {flag.detail}" for flag in report.flags)
            raise RequestError(422, f"The milestone does not hold against its pack, so it was not posted. {flags}")
        held = [found.fragment.id for found in replayed.assembly.kept]
        now, author = times.now(), str(desk.caller.claims.get("sub", ""))
        milestone = Milestone(secrets.token_hex(8), given.topic, given.text, author, report.cited, times.rfc3339(now))
        posted = Posted(milestone, sources.within(held), [name for name in held if name not in sources.columns])
        subjects = desk.seals(held) | desk.subjects([given.text]) | desk.subjects([self._task])
        with desk.storing(posted):
            if self._folder.count("milestone") >= MOST_MILESTONES:
                raise RequestError(413, f"A task's board holds up to {MOST_MILESTONES} milestones.")
            expires_at = now + times.span(desk.settings.sessions.ttl)
            self._folder.put("milestone", f"{now}{milestone.id}", posted, subjects, expires_at)
        return milestone

    def read(self) -> list[Milestone]:
        """Those on the caller's topics, whose whole pack the caller may see today."""
        release, sees, shown = self._desk.release, cache(self._sees), []
        for post in (one.body for one in self._folder.all("milestone", Posted)):
            if post.milestone.topic in self._reads:
                with release.lock:
                    view = release.view(self._desk.caller, None)
                    if post.sources.are_visible(release, view) and all(map(sees, post.others)):
                        shown.append(post.milestone)
        return shown

    def _sees(self, fragment: str) -> bool:
        release, caller = self._desk.release, self._desk.caller
        if fragment.startswith(ids.PROSE):
            return Finder(release, release.view(caller, None)).node(fragment) is not None
        try:
            expand(release, caller, fragment, budget=LARGEST_BUDGET)
        except RequestError:
            return False
        return True
