"""Finding the values of text fields that a phrase names, among the rows that the caller can see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from packhouse.questions.data.countries import COUNTRY_WORDS
from packhouse.questions.data.schema_words import SchemaWords, Term
from packhouse.questions.data.words import Key, key_of
from packhouse.reader.query.catalog import Path
from packhouse.reader.query.snapshot import QuerySnapshot
from packhouse.reader.query.table_store import Table
from packhouse.reader.query.values import Array

MAX_INDEXED = 20_000
"""A field with more distinct values is searched only for the phrase as typed, and in the usual letter cases."""
_LONGEST_VALUE = 60
_MAX_MATCHES = 50
_FEW_VALUES = 12
_FLAGS = {("0", "1"), ("n", "y"), ("no", "yes"), ("f", "t"), ("false", "true"), ("否", "是")}
Places = dict[Key, dict[tuple[str, str], list[int]]]


class ValueIndex:
    """The codes of a release's short text values, by their words. It covers ALL rows, whoever may see them."""

    def __init__(self, tables: dict[str, Table]) -> None:
        self.whole: Places = defaultdict(lambda: defaultdict(list))
        self.parts: Places = defaultdict(lambda: defaultdict(list))
        self.large: list[tuple[str, str]] = []
        for name, table in tables.items():
            for field, stored in table.stored.fields.items():
                if stored.kind == "text" and field not in table.plan.key:
                    dictionary = table.dictionaries[field]
                    if dictionary.size > MAX_INDEXED:
                        self.large.append((name, field))
                    else:
                        self.add(name, field, enumerate(dictionary.stored))

    def add(self, name: str, field: str, values: Iterable[tuple[int, str]]) -> None:
        for code, value in values:
            if len(value) <= _LONGEST_VALUE and (key := key_of(value)):
                self.whole[key][name, field].append(code)
                for part in {key[at : at + size] for size in (1, 2) for at in range(len(key))} - {key}:
                    self.parts[part][name, field].append(code)


class VisibleValues:
    """One request's view of the values. A value that no visible row has is treated as if no row had it."""

    def __init__(self, snapshot: QuerySnapshot, schema: SchemaWords, index: ValueIndex) -> None:
        self._snapshot, self._schema, self._index = snapshot, schema, index
        self._codes: dict[tuple[str, str], Array] = {}

    def terms(self, key: Key, typed: str) -> list[Term]:
        """Lists the fields that have this phrase, or a synonym of it, as a whole value."""
        found = list(self._visible(self._places(key, whole=True), 0.95))
        # "German" may be one row's language, and still mean another's country.
        for other in () if found and key not in COUNTRY_WORDS else self._schema.synonyms.get(key, ()):
            found += self._visible(self._places(other, whole=True), 0.72)
        for name, field in self._index.large:
            dictionary = self._snapshot.tables[name].dictionaries[field]
            located = map(dictionary.locate, {typed, typed.lower(), typed.upper(), typed.title()})
            found += self._visible([((name, field), [code for code, is_stored in located if is_stored])], 0.95)
        return found

    def key_terms(self, word: str) -> list[Term]:
        """List the entities whose whole key is this word, as a service's may be "checkout"."""
        entities = {name: f"{name}:{word}" for name in self._schema.fields}
        nodes = {name: self._snapshot.view.graph.find(entity) for name, entity in entities.items()}
        found = (name for name, node in nodes.items() if node is not None and len(self._snapshot.find(name, [node])))
        return [Term("value", name, "id", 0.9, (entities[name],)) for name in found]

    def partial_terms(self, key: Key) -> list[Term]:
        """Lists the fields whose values have this phrase among their words, as "Sales Manager" has "manager"."""
        return [one for one in self._visible(self._places(key, whole=False), 0.6) if len(one.values) <= _MAX_MATCHES]

    def flag_values(self, name: str, field: str) -> tuple[object, object] | None:
        """Give a field's values for no and for yes, if it holds nothing else."""
        kind = self._schema.fields[name][field]
        if kind == "boolean":
            return False, True
        codes = self._visible_codes(name, field)
        if kind in ("number", "text") and len(codes) == 2:
            no, yes = sorted(map(self._snapshot.tables[name].dictionaries[field].value, codes.tolist()))
            if (str(no).lower(), str(yes).lower()) in _FLAGS:
                return no, yes
        return None

    def has_missing(self, name: str, field: str) -> bool:
        return bool((self._column(name, field) < 0).any())

    def is_share(self, name: str, field: str) -> bool:
        """Tell whether a number field stays between 0 and 1."""
        codes, dictionary = self._visible_codes(name, field), self._snapshot.tables[name].dictionaries[field]
        return len(codes) <= _MAX_MATCHES * 20 and all(0 <= dictionary.value(code) < 1 for code in codes.tolist())

    def is_brief(self, name: str, field: str) -> bool:
        """Tell whether a field is a number or a word from a short list, and so worth a column in a long table."""
        kind = self._schema.fields[name][field]
        return kind in ("number", "boolean") or (
            kind == "text" and len(self._visible_codes(name, field)) <= _FEW_VALUES
        )

    @cached_property
    def _live(self) -> ValueIndex:
        """The values that only live events have given."""
        index, snapshot = ValueIndex({}), self._snapshot
        for name, fields in self._schema.fields.items():
            size = snapshot.tables[name].size
            rows = snapshot.all_rows(name) if snapshot.size(name) > size else np.zeros(0, np.int64)
            rows = rows[rows >= size]
            for field in (field for field, kind in fields.items() if kind == "text" and len(rows)):
                codes, dictionary = snapshot.read(Path((), name, field, "text"), rows)
                added = np.unique(codes[codes >= dictionary.size]).tolist()
                index.add(name, field, ((code, dictionary.value(code)) for code in added))
        return index

    def _places(self, key: Key, *, whole: bool) -> Iterable[tuple[tuple[str, str], list[int]]]:
        places: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index in (self._index, self._live):
            for place, codes in (index.whole if whole else index.parts).get(key, {}).items():
                places[place] += codes
        return places.items()

    def _visible(self, places: Iterable[tuple[tuple[str, str], list[int]]], score: float) -> Iterator[Term]:
        for (name, field), codes in places:
            if codes and field in self._schema.fields.get(name, ()):
                seen = np.intersect1d(codes, self._visible_codes(name, field)).tolist()
                if seen:
                    values = map(self._snapshot.tables[name].dictionaries[field].value, seen)
                    yield Term("value", name, field, score, tuple(sorted(values)))

    def _column(self, name: str, field: str) -> Array:
        path = Path((), name, field, self._schema.catalog.fields[name][field])
        return self._snapshot.read(path, self._snapshot.all_rows(name)).codes

    def _visible_codes(self, name: str, field: str) -> Array:
        if (name, field) not in self._codes:
            codes = self._column(name, field)
            self._codes[name, field] = np.flatnonzero(np.bincount(codes[codes >= 0]))
        return self._codes[name, field]
