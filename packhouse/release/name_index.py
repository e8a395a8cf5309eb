"""The index that finds an entity by a name as people type it: what goes into it, and its stored form.

An entry is one name, key or contact detail of one entity. Its terms are words without accents, pairs of Chinese
characters in the Simplified script, or one whole value behind a sign. Each term lists the entries that hold it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from packhouse.core.name_folding import fold, is_chinese
from packhouse.core.name_matching import MAX_NAME_TOKENS, tokens
from packhouse.core.templates import fill, placeholders
from packhouse.release import mapped_arrays
from packhouse.release.lexicon import GroupedRows
from packhouse.release.plan import TypePlan

NODE, SECRET, SIZE, VALID_FROM, VALID_TO = range(5)
OPEN = -1
"""In place of a restriction, for an entry that every caller who sees the entity may use."""
EMAIL = re.compile(r"(?<![A-Za-z\d._%+-])[A-Za-z\d._%+-]+@[A-Za-z\d-]+(?:\.[A-Za-z\d-]+)+")
CODE = re.compile(r"([a-z]{0,8}) ?0*(\d{1,18})")
"""The tokens of a key such as SH-5072 or C02."""
LEGAL_FORM = (
    "ltd|ltda|limited|inc|incorporated|llc|l l c|llp|plc|corp|corporation|co|company|gmbh|ag|kg|ab|oy|oyj|aps|a s"
    "|bv|b v|nv|n v|sa|s a|sas|sarl|srl|s r l|s p a|sl|s l|pty|pte|pvt|sdn bhd|kk"
    "|(?:股 份 )?有 限 (?:责 任 )?公 司|公 司|集 团|株 式 会 社"
)
_LEGAL_ENDING = re.compile(rf"(?: (?:and )?(?:{LEGAL_FORM}))+$")
_CONNECTORS = frozenset({"the", "of", "and", "s"})
_EMAIL_COLUMN = re.compile(r"(?i)mail|邮箱|郵箱|邮件|電郵")
_PHONE_COLUMN = re.compile(r"(?i)phone|mobile|(?<![a-z])(?:tel|cell|fax)(?![a-z])|电话|電話|手机|手機")
_PHONE_DIGITS = 9  # the end of a number is the same with or without its country code
_LONGEST_VALUE = 254


class Term(NamedTuple):
    text: str
    start: int
    end: int
    """Its place among the words."""


def terms_in(words: Sequence[str]) -> list[Term]:
    """List the terms of some folded words."""
    chinese = [False, *(not word.isascii() and bool(is_chinese(word)) for word in words), False]
    terms = []
    for place, word in enumerate(words):
        if chinese[place + 1] and chinese[place + 2]:
            terms.append(Term(word + words[place + 1], place, place + 2))
        elif word not in _CONNECTORS and not (chinese[place] and chinese[place + 1]):
            terms.append(Term(word, place, place + 1))
    return terms


def email_term(address: str) -> str:
    return f"@{address.lower()}"


def phone_term(number: str) -> str | None:
    digits = re.sub("[^0-9]", "", number)
    return f"+{digits[-_PHONE_DIGITS:]}" if len(digits) >= 7 else None


def identifier_term(value: str) -> str | None:
    """Give the term of a value such as a passport number, which has at least six digits."""
    joined = "".join(tokens(value))
    return f"={joined}" if len(joined) <= 40 and sum(map(str.isdigit, joined)) >= 6 else None


def code_term(letters: str, number: str) -> str:
    """Give the term of a key that is some letters and a number. With no letters, give that of its number alone."""
    return f"#{letters}{number}"


class Entry(NamedTuple):
    secret: int
    """The place of its restriction in the type's `secrets`, or OPEN."""
    text: str
    """The folded words of a name. It is empty for a key or a contact detail."""
    terms: tuple[str, ...]

    def line(self) -> str:
        return f"{self.secret}\t{self.text}\t{' '.join(self.terms)}"


class NameIndexer:
    """Makes the entries of one type's entities."""

    def __init__(self, plan: TypePlan) -> None:
        self._key_start = len(plan.name) + 1
        self._names = [(name, OPEN) for name in plan.names]
        self._names += [(name, _restriction(plan, name)) for name in plan.restricted_names]
        self._phones = set(filter(_PHONE_COLUMN.search, plan.fields))
        self._contacts = {
            field: plan.secret_of.get(field, OPEN)
            for field in plan.fields
            if field in self._phones
            or (plan.columns.get(field) == "text" and (_EMAIL_COLUMN.search(field) or field in plan.secret_of))
        }
        self.columns = {*self._contacts, *(column for name, _ in self._names for column in placeholders(name))}
        """The columns that entries are made from."""

    def entries(self, entity: str, record: Mapping[str, object]) -> list[Entry]:
        """List the entries of one version, whose record is masked already."""
        return list(dict.fromkeys(self._entries(entity[self._key_start :], record)))

    def _entries(self, key: str, record: Mapping[str, object]) -> Iterator[Entry]:
        is_plain_number = key.isdecimal() and key[0] != "0"  # the lexicon of exact names finds those
        if not is_plain_number and (code := CODE.fullmatch(" ".join(tokens(key)))):
            yield Entry(OPEN, "", (code_term(*code.groups()), code_term("", code[2]))[not code[1] :])
        for template, secret in self._names:
            name = fill(template, record)
            if EMAIL.fullmatch(name):
                yield Entry(secret, "", (email_term(name),))
            elif len(words := list(map(fold, tokens(name)))) <= MAX_NAME_TOKENS:
                text = _LEGAL_ENDING.sub("", " ".join(words))
                if terms := tuple(dict.fromkeys(term.text for term in terms_in(text.split()))):
                    yield Entry(secret, text, terms)
        for field, secret in self._contacts.items():
            if isinstance(given := record.get(field), str | int) and len(value := str(given).strip()) <= _LONGEST_VALUE:
                if EMAIL.fullmatch(value):
                    yield Entry(secret, "", (email_term(value),))
                elif term := phone_term(value) if field in self._phones else identifier_term(value):
                    yield Entry(secret, "", (term,))


def _restriction(plan: TypePlan, template: str) -> int:
    """Find the rule of a restricted name. Where its columns have no one rule, it needs those of all the type's."""
    if template == plan.label:
        return plan.secret_of[""]
    rules = {plan.secret_of.get(column) for column in placeholders(template) if column in plan.hidden}
    rule = rules.pop() if len(rules) == 1 else None
    assert plan.all_hidden is not None
    return plan.all_hidden if rule is None else rule


class StoredNameIndex:
    FILE = "entries.npy"

    def __init__(self, folder: Path) -> None:
        self.entries = mapped_arrays.open_array(folder, "entries")
        """A row of NODE, SECRET, SIZE (its number of terms), VALID_FROM and VALID_TO for each, in order of node."""
        self.texts = mapped_arrays.MappedStrings(folder, "entries.texts")
        self.terms = mapped_arrays.MappedHashIndex(folder, "name_terms")
        self.postings = GroupedRows(folder, "name_terms")
