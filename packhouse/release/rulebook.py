"""The stored form of the policies, decisions, inferences, impact and prompt settings."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from packhouse.core.access_rules import RuleTemplates
from packhouse.core.cel.expressions import Expression
from packhouse.release.fragments import Fragment

FILE = "rulebook.json"
CONFIDENCE = "\0"
INFERRED = "inferred"
GRADES = (INFERRED, "extracted", "entered", "reviewed")
"""From the least trusted."""


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


class RuleFragment(Fragment, array_like=True, omit_defaults=True):
    """A fragment that comes from the rules, so that no source gives it a trust grade."""

    trust: str = "reviewed"


class PolicyDetails(msgspec.Struct, frozen=True):
    """A policy version, as answers give it."""

    id: str
    name: str
    version: str
    value: Any
    effective_from: str | None
    expires_at: str | None
    scope: dict[str, tuple[str, ...]]


class PolicyVersion(msgspec.Struct, frozen=True):
    stated: PolicyDetails
    start: int
    end: int
    guard: RuleTemplates
    fragment: RuleFragment
    description: str


class Policy(msgspec.Struct, frozen=True):
    constrains: tuple[str, ...]
    versions: tuple[PolicyVersion, ...]
    """The most specific first, and among those the latest."""
    personal: bool
    """Whether it says what a caller may do, and so belongs in the identity block."""
    limit: bool
    about: tuple[str, ...]


class RelationHop(msgspec.Struct, frozen=True):
    """One relation on the path to a neighbour: the ids of its link types, and the type that it leads to."""

    link_types: tuple[int, ...] = msgspec.field(name="ways")
    type: str


class RuleVariables(msgspec.Struct, frozen=True):
    """The entities that a set of rules can read."""

    entity: str | None
    neighbours: dict[str, tuple[RelationHop, ...]]
    scoped_by: dict[str, str]
    """For a policy whose scope names columns: `entity`, or the neighbour that has them."""


class Outcome(msgspec.Struct, frozen=True):
    """A result of a decision, with its line for packs, and its condition if it is that of a rule."""

    outcome: str
    reason: str
    fragment: RuleFragment
    when: Expression | None = None


class OpaServer(msgspec.Struct, frozen=True):
    url: str
    seconds: float
    token_env: str | None
    fields: tuple[str, ...] | None = None
    """The entity's columns that OPA is sent. None stands for all the `fields` of its type."""


class Decision(msgspec.Struct, frozen=True):
    name: str
    subjects: RuleVariables
    guard: RuleTemplates
    rules: tuple[Outcome, ...]
    otherwise: Outcome
    unknown: Outcome
    open: RuleFragment
    """What a pack says where the outcome depends on the inputs."""
    blocking: tuple[str, ...]
    about: tuple[str, ...]
    opa: OpaServer | None


class InferenceRule(msgspec.Struct, frozen=True):
    when: Expression
    value: str
    confidence: Expression
    fragment: RuleFragment
    """Its text has `CONFIDENCE` where the number goes, and its tokens leave that out."""


class Inference(msgspec.Struct, frozen=True):
    name: str
    subjects: RuleVariables
    guard: RuleTemplates
    rules: tuple[InferenceRule, ...]


class ImpactSettings(msgspec.Struct, frozen=True):
    relations: tuple[str, ...]
    max_hops: int
    alpha: float
    threshold: float
    criticality: dict[str, str]
    levels: dict[str, float]
    enrich: tuple[str, ...]


class RequiredClause(msgspec.Struct, frozen=True):
    name: str
    say: tuple[str, ...]
    entity: tuple[str, ...]
    about: tuple[str, ...]
    guard: RuleTemplates


class RulesOfType(msgspec.Struct):
    """The policies, decisions and inferences that the packs of one entity type show."""

    policies: list[Policy] = []
    decisions: list[Decision] = []
    inferences: list[Inference] = []


class Rulebook(msgspec.Struct, frozen=True, dict=True):
    policies: dict[str, Policy] = {}
    decisions: dict[str, Decision] = {}
    inferences: tuple[Inference, ...] = ()
    confidence_tokens: tuple[int, ...] = ()
    """Of each confidence from 0.00 to 1.00."""
    impact: ImpactSettings | None = None
    system: str = ""
    tenant: str = ""
    identity: dict[str, str] = {}
    audiences: dict[str, str] = {}
    clauses: tuple[RequiredClause, ...] = ()
    canary: "Rulebook | None" = None
    """The rulebook of the canary's callers, where a policy differs for them."""

    @cached_property
    def neighbour_requirements(self) -> dict[tuple[str, RelationHop, bool], Any]:
        """A cache of `neighbours.requirements`, which is the same for every request to a release."""
        return {}

    @cached_property
    def by_type(self) -> dict[str | None, RulesOfType]:
        """Group the rules by entity type. OPA's decisions are left out, since assembling a pack calls no service."""
        found: dict[str | None, RulesOfType] = defaultdict(RulesOfType)
        for policy in self.policies.values():
            for name in policy.constrains:
                found[name].policies.append(policy)
        for decision in self.decisions.values():
            if decision.subjects.entity and not decision.opa:
                found[decision.subjects.entity].decisions.append(decision)
        for inference in self.inferences:
            found[inference.subjects.entity].inferences.append(inference)
        return dict(found)


def write(release: Path, book: Rulebook, name: str = FILE) -> None:
    (release / name).write_bytes(msgspec.json.encode(book))


def read(release: Path, name: str = FILE) -> Rulebook:
    path = release / name
    return msgspec.json.decode(path.read_bytes(), type=Rulebook) if path.exists() else Rulebook()
