"""The blackboard: verified milestones that the agents of one tenant share on one task."""

import secrets
from functools import cache

import msgspec

from packhouse.core import access_rules, ids, times
from packhouse.core.api_schemas import Milestone, NewMilestone
from packhouse.errors import RequestError, suggest
from packhouse.questions.expand import expand
from packhouse.questions.retrieval_snapshot import NodeFinder
from packhouse.reader.trace_tokens import MAX_BUDGET
from packhouse.serving.agent_state.agent_store import AgentStore
from packhouse.serving.agent_state.record_store import check_name
from packhouse.serving.traces.recheck_access import PackInputs
from packhouse.serving.traces.replay import replay
from packhouse.verify import verify

MAX_MILESTONES = 1000


class StoredMilestone(msgspec.Struct):
    milestone: Milestone
    sources: PackInputs
    """Of the pack that it was written from."""
    others: list[str]
    """The pack's fragments that are no entity."""


class Board:
    def __init__(self, agent_store: AgentStore, kind: str, task: str) -> None:
        check_name(task, "task")
        plan = agent_store.release.manifest.plan
        labels = access_rules.labels_of(agent_store.caller.claims, plan.clearances)
        # A label with a {column} has no row here. Its claim is part of the tenant, whose board this is.
        roles, always = agent_store.settings.boards.get(kind, {}).values(), access_rules.without_row_labels(plan.always)
        held = [
            role
            for role in roles
            if access_rules.admits(access_rules.audience_for_row((role.access.template, *always), {}), labels)
        ]
        if not held:
            raise RequestError(404, "There is no such board. `boards` in packhouse.yml declares each, with its roles.")
        self._reads = {topic for role in held for topic in role.reads}
        self._writes = sorted({topic for role in held for topic in role.writes})
        self._agent_store, self._task = agent_store, task
        self._folder = agent_store.folder(agent_store.owner.tenant, f"board:{kind}/{task}")

    def post(self, given: NewMilestone) -> Milestone:
        agent_store = self._agent_store
        if given.topic not in self._writes:
            raise RequestError(403, f"Your roles do not post to this topic. {suggest(given.topic, self._writes)}")
        replayed = replay(agent_store.release, agent_store.caller, given.trace)
        sources = replayed.require_sources()
        report = verify(replayed.assembly, given.text, agent_store.release, pack_only=True)
        if not report.ok:
            flags = " ".join(f"{flag.text}: {flag.detail}" for flag in report.flags)
            raise RequestError(422, f"The milestone does not hold against its pack, so it was not posted. {flags}")
        held = [found.fragment.id for found in replayed.assembly.kept]
        now, author = times.now(), str(agent_store.caller.claims.get("sub", ""))
        milestone = Milestone(secrets.token_hex(8), given.topic, given.text, author, report.cited, times.rfc3339(now))
        posted = StoredMilestone(
            milestone, sources.within(held), [name for name in held if name not in sources.columns]
        )
        subjects = (
            agent_store.keyed_hashes(held) | agent_store.subjects([given.text]) | agent_store.subjects([self._task])
        )
        with agent_store.storing(posted):
            if self._folder.count("milestone") >= MAX_MILESTONES:
                raise RequestError(413, f"A task's board holds up to {MAX_MILESTONES} milestones.")
            expires_at = now + times.duration_micros(agent_store.settings.sessions.ttl)
            self._folder.put("milestone", f"{now}{milestone.id}", posted, subjects, expires_at)
        return milestone

    def read(self) -> list[Milestone]:
        """Those on the caller's topics, whose whole pack the caller may see today."""
        release, sees, shown = self._agent_store.release, cache(self._sees), []
        for post in (one.body for one in self._folder.all("milestone", StoredMilestone)):
            if post.milestone.topic in self._reads:
                with release.view(self._agent_store.caller, None) as view:
                    if post.sources.are_visible(release, view) and all(map(sees, post.others)):
                        shown.append(post.milestone)
        return shown

    def _sees(self, fragment: str) -> bool:
        release, caller = self._agent_store.release, self._agent_store.caller
        if fragment.startswith(ids.TEXT_ID_TYPES):
            with release.view(caller, None) as view:
                return NodeFinder(release, view).node(fragment) is not None
        try:
            expand(release, caller, fragment, budget=MAX_BUDGET)
        except RequestError:
            return False
        return True
