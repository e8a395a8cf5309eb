"""A question's words, and the signs that some of them are a name: a capital, quotes, a type word or a possessive."""

import re
import unicodedata
from functools import cached_property

from packhouse.core.name_folding import fold, token_spans
from packhouse.core.templates import placeholders
from packhouse.questions.entity_names import EntityNames
from packhouse.questions.names.ordinary_words import CALENDAR
from packhouse.reader.graph_view import GraphView
from packhouse.reader.query.catalog import Path, catalog_of, could_pass
from packhouse.reader.query.snapshot import QuerySnapshot
from packhouse.reader.query.table_store import store_of
from packhouse.reader.search.analyser import analyse
from packhouse.reader.search.keyword_query import FUNCTION_WORDS
from packhouse.release import query_tables

_OPENING_QUOTE = re.compile(r"""(?:(?<![A-Za-z\d])["']|[“‘「『《])#?$""")
_CLOSING_QUOTE = re.compile(r"""[?.!,]?["'”’」』》]""")
_POSSESSIVE = re.compile(r"['’]s\b|(?<=s)['’](?!\w)")
_NEW_SENTENCE = re.compile(r"[.!?。！？\n]\W*$")
_TITLES = {"named", "titled", "mr", "mrs", "ms", "dr"}
_LEADS_TO_NAME = re.compile(
    r"(?:^and|\b(?:for|by|from|of|to|about|with|who s|whos|did|does|has|is|was|find|call|called|contact|up))$"
)


class Wording:
    """Words are addressed by their places, `start` up to but not including `end`."""

    def __init__(self, names: EntityNames, view: GraphView, text: str) -> None:
        self.names, self.view, self.text = names, view, text
        found = token_spans(text)
        self.tokens = [token for token, _, _ in found]
        self.words = list(map(fold, self.tokens))
        self.spans = [(start, end) for _, start, end in found]

    @cached_property
    def normal_text(self) -> str:
        return unicodedata.normalize("NFKC", self.text)

    @cached_property
    def types(self) -> set[str]:
        """The types that this caller could ever see. The others' words mean nothing to them."""
        if self._has_columns:
            return set(catalog_of(self.view).fields)
        return {name for name, plan in self.view.graph.plan.types.items() if could_pass(plan.guard, self.view.labels)}

    @cached_property
    def schema_words(self) -> set[str]:
        """The words in the names of the types, fields and relations that this caller can use."""
        own = [words.replace(" ", "") for name in self.types for words in self.names.type_words[name]]
        if self._has_columns:
            catalog = catalog_of(self.view)
            own += [name for one in self.types for name in (*catalog.fields[one], *catalog.relations[one])]
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join([*self.types, *own]))
        words = set(re.findall(r"[^\W_]{2,}", spaced.lower()))
        return words | {f"{word}s" for word in words}

    @cached_property
    def _has_columns(self) -> bool:
        return f"{query_tables.FOLDER}/{query_tables.CATALOG}" in self.view.graph.manifest.files

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self.spans[start][0], self.spans[end - 1][1]

    def typed(self, start: int, end: int) -> str:
        return self.text[slice(*self.span(start, end))]

    def places(self, span: tuple[int, int]) -> tuple[int, int]:
        """Give the words that some characters touch."""
        inside = [place for place, (start, end) in enumerate(self.spans) if start < span[1] and span[0] < end]
        return (inside[0], inside[-1] + 1) if inside else (0, 0)

    def gap_before(self, place: int) -> str:
        """Give the characters between a word and the one before it. The place after the last word has some too."""
        start = self.spans[place - 1][1] if place else 0
        return self.text[start : self.spans[place][0] if place < len(self.spans) else len(self.text)]

    def types_before(self, start: int) -> set[str]:
        is_apart = re.search(r"[,;?!，。；？\n]", self.gap_before(start))
        return set() if is_apart else self.names.types_before(self.words, start) & self.types

    def types_after(self, end: int) -> set[str]:
        """List the types that follow, as in "the Action category". A plural ("Chai orders") is not the name's type."""
        after = re.sub(r"^ 这 [个位家款部] ", " ", f" {' '.join(self.words[end : end + 6])} ")
        return {
            name
            for name in (() if self.gap_before(end).strip(" \"'”’") else self.types)
            if any(after.startswith(word) and not _is_plural(word, name) for word in self.names.type_words[name])
        }

    def follows_one_type(self, start: int) -> bool:
        """Tell whether a type in the singular comes before, as in "the product Time" but not "products sold"."""
        before = self.words[start - 1] if start else ""
        return any(before == "is" or not _is_plural(f" {before} ", name) for name in self.types_before(start))

    def is_grammar(self, place: int) -> bool:
        return self._grammar[place]

    @cached_property
    def _grammar(self) -> list[bool]:
        return [bool(re.fullmatch("[a-z]", word)) or FUNCTION_WORDS.issuperset(analyse(word)) for word in self.words]

    def is_reserved(self, place: int) -> bool:
        """Tell whether a word already means something in a question: grammar, a month, a type or a field."""
        return self.words[place] in CALENDAR or self.words[place] in self.schema_words or self.is_grammar(place)

    @cached_property
    def _capitals_count(self) -> bool:
        """Capitals say nothing where every word has one, the small words too, as in a headline."""
        later = [at for at, word in enumerate(self.words) if len(word) > 1 and not self.starts_sentence(at)]
        has_lower_case = any(self.text[self.spans[place][0]].islower() for place in later)
        return not self.text.isupper() and (has_lower_case or not any(map(self.is_grammar, later)))

    def starts_sentence(self, place: int) -> bool:
        return not place or bool(_NEW_SENTENCE.search(self.gap_before(place)) and not self.is_titled(place))

    def is_capitalised(self, place: int) -> bool:
        """Tell whether a word has a capital that it would not have as an ordinary word."""
        return self.text[self.spans[place][0]].isupper() and not self.starts_sentence(place) and self._capitals_count

    def is_quoted(self, start: int, end: int) -> bool:
        return bool(_OPENING_QUOTE.search(self.gap_before(start)) and _CLOSING_QUOTE.match(self.gap_before(end)))

    def is_titled(self, start: int) -> bool:
        """Tell whether "Mr", "named" or "a product called" comes before."""
        before = self.words[start - 1] if start else ""
        return before in _TITLES or (before in ("called", "叫") and bool(self.types_before(start)))

    def is_possessive(self, end: int) -> bool:
        if self.words[end : end + 1] == ["的"]:
            return any("".join(self.words[end + 1 : end + 1 + size]) in self.schema_words for size in (2, 3, 4))
        return bool(_POSSESSIVE.match(self.text, self.spans[end - 1][1]))

    def is_led_to(self, start: int) -> bool:
        """Tell whether the words before often introduce a name, as "for" and "who is" do."""
        return bool(_LEADS_TO_NAME.search(" ".join(self.words[max(0, start - 2) : start])))

    def ends_phrase(self, end: int) -> bool:
        return end == len(self.words) or bool(self.gap_before(end).strip()) or self.is_grammar(end)

    def is_field_value(self, start: int, end: int) -> bool:
        """Tell whether the words are the whole value of a field that the caller can see, other than a name or key."""
        if not self._has_columns:
            return False
        typed, tables = self.typed(start, end), store_of(self.view.graph).tables
        spellings = {typed, typed.lower(), typed.upper(), typed.title(), typed.capitalize()}
        for name, fields in catalog_of(self.view).fields.items():
            plan = tables[name].plan
            sides = [side for one in self.view.graph.plan.own_relations[name] for side in (one.start, one.end)]
            naming = {*plan.key, *(column for side in sides for column in side.key)}
            naming.update(*map(placeholders, (*plan.names, *plan.restricted_names)))
            for field in (field for field, kind in fields.items() if kind == "text" and field not in naming):
                located = map(tables[name].dictionaries[field].locate, spellings)
                if codes := [code for code, is_stored in located if is_stored]:
                    snapshot = QuerySnapshot(self.view, {name}, ())
                    seen = snapshot.read(Path((), name, field, "text"), snapshot.all_rows(name)).codes
                    if any((seen == code).any() for code in codes):
                        return True
        return False


def _is_plural(word: str, type_name: str) -> bool:
    return word.endswith("s ") and not type_name.lower().endswith(word.strip())
