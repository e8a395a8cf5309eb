"""Refuse a hidden policy version that can win over a visible one: the `unknown` outcome would reveal it."""

from itertools import permutations, product

from packhouse.config.policies import Policy
from packhouse.config.schema import Config
from packhouse.core import access_rules
from packhouse.core.policy_scopes import CALLER
from packhouse.errors import ConfigError


def check_hidden_versions(config: Config) -> None:
    zone = config.zone
    for (first, one), (second, other) in permutations(enumerate(config.policies), 2):
        if one.name != other.name or other.rank(zone) < one.rank(zone):
            continue
        (start, end), (other_start, other_end) = one.span(zone), other.span(zone)
        # A row has one value in a column, but a caller may hold two roles.
        can_meet = start < other_end and other_start < end and one.differences(other).isdisjoint(one.columns)
        if can_meet and not _is_seen_wherever(config, other, one):
            raise ConfigError(
                f"policies[{second}]: this version of {one.name} can take the place of policies[{first}], and is "
                "hidden from callers who see that one, so their decisions would give it away. Give both the same "
                "`access`, or keep them apart with `expires_at` or `scope`."
            )


def _is_seen_wherever(config: Config, winner: Policy, loser: Policy) -> bool:
    """Return whether each caller to whom both apply, and who sees the loser, sees the winner too."""
    access = config.access
    winners, losers = (
        access_rules.audience_for_row(((one.access or access.default).template,), {}) for one in (winner, loser)
    )
    scopes = (scope for policy in (winner, loser) for scope in policy.scope.items() if scope[0].startswith(CALLER))
    choices = [[f"{key.removeprefix(CALLER)}:{value}" for value in values] for key, values in scopes]
    for grant, chosen in product(losers, product(*choices)):
        held = grant.union(chosen, access.always)
        levels = [level for level in access.clearances if f"clearance:{level}" in held]
        if not access_rules.admits(winners, held | access_rules.labels_of({"clearance": levels}, access.clearances)):
            return False
    return True
