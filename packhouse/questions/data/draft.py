"""The queries that have been written for a question so far, and the conditions that the next one gets."""

from dataclasses import dataclass, field

from packhouse.core.query_schemas import Query
from packhouse.questions.data.computed_facts import Computation
from packhouse.questions.data.conditions import read_conditions
from packhouse.questions.data.context import Context
from packhouse.questions.data.phrases import Phrase
from packhouse.questions.data.restrictions import Restriction
from packhouse.questions.data.schema_words import TIMES

AGGREGATES = ("count", "how_much", "sum", "avg", "share")
RUNNERS_UP, MAX_TIES, MAX_PARTS = 3, 20, 10


@dataclass
class Interpretation:
    computations: list[Computation] = field(default_factory=list)
    subjects: list[str] = field(default_factory=list)
    """The entities that are the answer, where there are few."""
    is_lookup: bool = False
    """Whether it only lists or looks up, with nothing counted, ranked or compared."""
    wants_details: bool = False
    """Whether it asks for the subjects as a whole, and not for one of their fields."""


class Draft:
    def __init__(self, context: Context) -> None:
        self.context, self.found = context, Interpretation()
        self.touched: set[str] = set()
        self.restrictions, self.thresholds = read_conditions(context)

    def add(self, query: Query, lead: str = "") -> None:
        self.touched |= self.context.run(query).plan.types
        self.found.computations.append(Computation(query, lead))

    def keys(self) -> list[Phrase]:
        """Find what to group by: the noun after "per", "each" or "by", and "monthly"."""
        context, keys = self.context, []
        for phrase in context.free("each", "by", "breakdown", "period"):
            noun = context.beside(phrase, 1, ["by", "each", "distinct", *(["value"] if phrase.role == "each" else [])])
            noun = (
                context.beside(noun, 1)
                if noun.qualifies
                or (
                    noun.kind == "type"
                    and context.beside(noun, 1).kind == "field"
                    and not context.gap(noun, context.beside(noun, 1))
                    and not context.is_number(context.beside(noun, 1))
                )
                else noun
            )
            if phrase.role == "period":
                is_adverb = phrase.text.lower().endswith(("ly", "annual", "度", "over time"))
                noun = phrase if is_adverb else Phrase(0, 0, "", "", used=True)
            elif phrase.role == "breakdown" and not context.free("by", "each") and (noun.used or context.is_chinese):
                noun = context.beside(phrase, -1)
            elif phrase.role == "breakdown" and context.free("by", "each"):
                continue
            is_agent = phrase.role == "by" and noun.kind == "type" and noun.is_plural
            if not noun.used and noun.kind in ("type", "field", "period") and not is_agent and noun not in keys:
                is_sorting = phrase.role == "by" and context.is_number(noun) and not context.free(*AGGREGATES)
                if not is_sorting:
                    phrase.used = True
                    keys.append(noun)
                    second = context.beside(noun, 1)
                    if (
                        second.kind in ("field", "period")
                        and context.gap(noun, second) in ("and", ",", "和")
                        and not context.is_number(second)
                    ):
                        keys.append(second)
        for noun in keys:
            noun.used = True
        return keys

    def with_links(self, root: str) -> list[Restriction]:
        """Add that there must be a neighbour of each type that is only mentioned: "customers with returns"."""
        context, found = self.context, list(self.restrictions)
        for noun in context.free("type"):
            noun.used = True
            if noun.term.type != root and not noun.qualifies and context.route(root, noun.term.type, noun).fans_out:
                found.append(Restriction(noun, noun.term.type))
        return found

    def head(self) -> Phrase | None:
        """Find the noun that is asked for."""
        context = self.context
        nouns = [one for one in context.free("type", "field") if not one.qualifies]
        nouns = [one for one in nouns if not (context.every("window") and context.kind_of(one.term) in TIMES)]
        skipped = ["value", "distinct", "late", "new", "not", "window"]
        cued = [one for one in nouns if context.beside(one, -1, skipped).role in ("which", "count", "how_much")]
        cued = [one for one in cued if not one.is_verb]
        nouns.sort(key=lambda one: (one.is_verb, -one.start if context.is_chinese else one.start))
        return next(iter(cued + nouns), None)
