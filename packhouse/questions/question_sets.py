"""Reading a question set: a folder in the BEIR layout, or a file of questions with the fragments expected."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from packhouse.errors import ConfigError, DataError

Shape = TypeVar("Shape")
_QRELS = ("qrels.tsv", "qrels/test.tsv", "qrels/dev.tsv")


class QuestionCase(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    query: str
    expected: tuple[str, ...] | dict[str, float]
    """Ids of fragments or documents, alone or with their grades. With none, the answer should be `insufficient`."""
    anchors: tuple[str, ...] = ()
    budget: Annotated[int, msgspec.Meta(ge=1)] | None = None
    as_of: str | None = None
    archive: bool = False
    claims: dict[str, Any] | None = None
    by_key: bool = False
    """Whether `expected` names documents by their key alone, as BEIR does."""

    @property
    def grades(self) -> dict[str, float]:
        given = self.expected if isinstance(self.expected, dict) else dict.fromkeys(self.expected, 1.0)
        return {name: grade for name, grade in given.items() if grade > 0}


class _Query(msgspec.Struct):
    id: str | int = msgspec.field(name="_id")
    text: str


def read_cases(path: Path) -> list[QuestionCase]:
    if not path.exists():
        raise ConfigError(f"There is no {path}. Give a BEIR folder, or a YAML, JSON or JSONL file of questions.")
    cases = (
        _beir(path)
        if path.is_dir()
        else _lines(path, QuestionCase)
        if path.suffix.lower() == ".jsonl"
        else _listed(path)
    )
    if not cases:
        raise DataError(f"{path} holds no question to score.")
    return cases


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path} is not UTF-8. Save it as that.") from None


def _lines(path: Path, shape: type[Shape]) -> list[Shape]:
    rows = []
    for number, line in enumerate(_text(path).split("\n"), 1):
        try:
            rows += [msgspec.json.decode(line, type=shape)] if line.strip() else []
        except msgspec.DecodeError as error:
            raise DataError(f"{path}, line {number}: {error}") from None
    return rows


def _listed(path: Path) -> list[QuestionCase]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        if path.suffix.lower() == ".json":
            return msgspec.json.decode(_text(path), type=list[QuestionCase])
        # Every scalar is read as text, so that an unquoted date or key stays as it was typed. Only the parser
        # in pure Python reads YAML 1.2, where a question between braces may end in `?`.
        return msgspec.convert(YAML(typ="base", pure=True).load(_text(path)) or [], list[QuestionCase], strict=False)
    except (YAMLError, msgspec.DecodeError) as error:
        raise DataError(f"{path}: {error}. Write a list of {{query, expected}}.") from None


def _beir(folder: Path) -> list[QuestionCase]:
    """Queries with no relevant document are left out, since BEIR keeps those of every split in one file."""
    qrels = next((folder / name for name in _QRELS if (folder / name).is_file()), None)
    if qrels is None or not (folder / "queries.jsonl").is_file():
        raise ConfigError(f"{folder} needs queries.jsonl and one of {', '.join(_QRELS)}.")
    grades: dict[str, dict[str, float]] = defaultdict(dict)
    for number, row in enumerate(csv.reader(_text(qrels).splitlines(), delimiter="\t"), 1):
        try:
            query, document, grade = filter(None, row)
            grades[query][document] = float(grade)
        except ValueError:
            if "".join(row).strip() and number > 1:
                raise DataError(f"{qrels}, line {number}: write a query, a document and a grade, with tabs.") from None
    cases = (
        QuestionCase(query.text, grades[str(query.id)], by_key=True)
        for query in _lines(folder / "queries.jsonl", _Query)
    )
    return [case for case in cases if case.grades]
