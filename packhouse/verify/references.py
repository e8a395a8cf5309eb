"""Checking that the citations, ids, codes and names of an answer are in its pack."""

import re
from collections.abc import Iterator, Mapping, Sequence

from packhouse.core import ids, name_matching
from packhouse.core.api_schemas import Flag
from packhouse.packs.pack import AssembledPack
from packhouse.questions.data.chinese_glosses import glosses
from packhouse.questions.data.words import fold, key_of
from packhouse.questions.names.ordinary_words import CALENDAR, is_ordinary
from packhouse.verify import quantities
from packhouse.verify.mentions import Sentence
from packhouse.verify.pack_facts import PackFacts, Record, turns_down
from packhouse.verify.sentences import MARKS, is_courtesy

_FRAGMENT_ID = re.compile(r"(?<![A-Za-z\d])([A-Za-z][A-Za-z\d_.-]{0,63}):([^\s,;。、()\[\]\"'`*]*[^\W_])")
_CAPITALISED = r"[A-ZÀ-Þ][a-zß-ɏḀ-ỿ][A-Za-zÀ-ɏḀ-ỿ]*"  # to the word's end: a piece of McDonald or Schröder is in no pack
_PROPER_NAME = re.compile(rf"(?<=[a-z,\u3400-\u9fff] |.[\u3400-\u9fff]){_CAPITALISED}(?: {_CAPITALISED})+")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.ASCII)
_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁"
    "潘蒋蔡余杜叶程苏魏吕丁沈姚卢姜崔钟谭陆汪范廖贾夏韦邹孟熊秦邱江尹薛"
)
_HAN_PERSON = re.compile(
    rf"(?:[是由]|联系)([{_SURNAMES}][\u3400-\u9fff]{{1,2}}?)(?=管理|负责|处理|担任|审[批核]|先生|女士|老师|医生|经理|教授|[,。;]|$)"
)
_NOT_THERE = "The pack does not hold this."
_MAX_BEARERS = 5


class References:
    def __init__(
        self,
        assembly: AssembledPack,
        facts: PackFacts,
        shown: str,
        named: Mapping[str, Sequence[str]],
        *,
        pack_only: bool,
    ) -> None:
        """`shown` is all that the model was given, and `named` the visible entities that the answer names.

        An entity that the budget cut from an anchor's list is added to `facts`, so that it is checked like the rest.
        So is one that only the question names.
        """
        self._facts, self._shown, self._tokens = facts, shown, name_matching.padded_tokens(fold(shown))
        self._stems = set(key_of(shown))
        self._marks = {found.mark: found.fragment.id for found in assembly.kept}
        self.cited: list[str] = []
        self._outside = []
        for name, entities in named.items():
            if facts.records.keys().isdisjoint(entities):
                bearers = [] if pack_only else facts.load(entities[:_MAX_BEARERS])
                is_given = len(entities) == 1 and self._is_shown(name) and not is_ordinary(name.lower())
                listed = [one for one in bearers if is_given or self._is_listed(one)]
                for record in listed:
                    facts.add(record)
                if not listed and not self._is_shown(name):
                    self._outside.append(name)

    def _is_listed(self, record: Record) -> bool:
        facts = self._facts
        return any(
            record.node in facts.reach(anchor, route)
            for anchor in facts.anchors
            for route in facts.routes(anchor.type, record.type)
            if not turns_down(route)
        )

    def _is_shown(self, text: str) -> bool:
        return name_matching.padded_tokens(fold(text)) in self._tokens

    def check(self, sentence: str) -> tuple[str, list[Flag]]:
        """Flag the marks and ids that the pack lacks. Give the sentence without those ids that name no entity."""
        numbers = [int(number) for mark in MARKS.findall(sentence) for number in re.findall(r"\d+", mark)]
        self.cited += [self._marks[number] for number in numbers if number in self._marks]
        flags = [
            Flag("citation", f"[{number}]", "The pack has no fragment with this number.")
            for number in numbers
            if number not in self._marks
        ]

        def identifier(match: re.Match[str]) -> str:
            is_entity = match[1] in self._facts.plan.types
            if not is_entity and match[1] not in ids.RESERVED_TYPES:
                return match[0]
            # Chinese goes on with no space after an id, and a document stands for its passages.
            written = {match[0], re.split(r"[\u3400-\u9fff]", match[0])[0]}
            held = self._marks.values()
            self.cited += (
                own := [one for one in held if written & {one, one.partition("#")[0], one.partition(" ")[0]}]
            )
            if not written.isdisjoint(self._facts.records):
                return match[0]
            if not own and match[0] not in self._shown:
                flags.append(Flag("entity" if is_entity else "citation", match[0], _NOT_THERE))
            return " "

        return _FRAGMENT_ID.sub(identifier, sentence), flags

    def unknown_names(self, prose: str, sentence: Sentence) -> Iterator[Flag]:
        """Flag codes, addresses and proper names, and the names of visible entities, that were not given."""
        known = name_matching.padded_tokens(" ".join(one.text for one in sentence.mentions if one.kind == "name"))
        entities = name_matching.padded_tokens(" ".join(one.text for one in sentence.mentions if one.records))
        names = [] if is_courtesy(prose) and len(prose) < 40 else _PROPER_NAME.findall(prose)
        names = [name for name in names if self._is_new(name) and name_matching.padded_tokens(fold(name)) not in known]
        said = name_matching.padded_tokens(prose)
        outside = [
            name
            for name in self._outside
            if name_matching.padded_tokens(name) in said and not _is_plain_word(name, prose)
        ]
        codes = [code for code in quantities.CODE.findall(prose) if code.lower() not in CALENDAR]
        names += [name for name in _HAN_PERSON.findall(prose) if not glosses(name[:2])]
        for text in (*_EMAIL.findall(prose), *codes, *names, *outside):
            if not self._is_shown(text) and name_matching.padded_tokens(fold(text)) not in entities:
                yield Flag("entity", text, _NOT_THERE)

    def _is_new(self, name: str) -> bool:
        """Tell a new name from known words in capitals, such as "Gold Tier"."""
        words = [word for word in name.split() if not self._stems.issuperset(key_of(word))]
        return any(word.lower() not in CALENDAR for word in words) and (
            len(words) > 1 or not is_ordinary(words[0].lower())
        )


def _is_plain_word(name: str, prose: str) -> bool:
    """Tell whether an entity's name is used as an everyday word, as a category's may be "produce"."""
    return name.isascii() and is_ordinary(name) and not re.search(rf"[a-z,:] {re.escape(name.title())}\b", prose)
