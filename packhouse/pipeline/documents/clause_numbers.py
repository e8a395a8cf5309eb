"""Parses the clause numbers that structure a text without headings: 第三章, 第二十五条, Article 4, 3.1.2."""

import re
from typing import Literal, NamedTuple

from packhouse.pipeline.documents.markup import HAN

_NUMERAL = "[〇零一二三四五六七八九十百千两0-9０-９]{1,8}"
_CHINESE = re.compile(rf"第 ?{_NUMERAL} ?(分?[编編篇]|部分|[章节節条條])(?:之{_NUMERAL})?")
_NAMED = re.compile(
    r"(Part|Chapter|Annex|Appendix|Schedule|Exhibit|Article|Section|Clause|§)"
    r" ?(\d{1,4}(?:\.\d{1,3})*[a-z]?|(?<= )(?:[IVXL]{1,6}|[A-Z]))(?![\w(,])",
    re.IGNORECASE,
)
_DECIMAL = re.compile(r"[1-9]\d?(?:\.\d{1,2}){1,5}(?![\d%])")
_SINGLE = re.compile(rf"[1-9]\d{{0,2}}(?=[.)]\s|[.][{HAN}]|[、．])|[一二三四五六七八九十]{{1,3}}(?=、)")
_RANKS = {"分编": 2, "分編": 2, "章": 3, "节": 4, "節": 4, "条": 5, "條": 5}
_RANKS |= {"chapter": 3, "article": 5, "section": 6, "clause": 6, "§": 6}
_REFERENCE = re.compile(r"规定|所[称列述]|[的中和至及或、，]|第.{1,4}[款项条节]")
_SENTENCE = re.compile(r"[.;,:!]$|[.;] | (?:in|of|to|the|an?|and|or|with|under|by|see)$")
_UNIT = re.compile(r"[万亿千百]?[元倍米吨克天年]|个|版|小时|公[斤里]|[万亿]|[A-Z]{2,3}\b(?! [A-Za-z])")


class ClauseLabel(NamedTuple):
    """A clause number at the start of a line."""

    kind: Literal["division", "article", "decimal", "single"]
    """A division is a part, chapter or 节. A single number may be a clause, or an item of a list."""
    rank: int
    """Its nesting level. A label belongs under the last one with a lower rank."""
    text: str
    rest: str
    """The rest of the line."""


def label_of(line: str) -> ClauseLabel | None:
    """Parse the label that starts a line of plain text. `Section 3 says…` and `1.5 million` have none."""
    match = _CHINESE.match(line) or _NAMED.match(line) or _DECIMAL.match(line) or _SINGLE.match(line)
    if not match:
        return None
    after = line[match.end() :]
    rest = after.lstrip(" .．、:：)-–—")
    if match.re is _SINGLE:
        return ClauseLabel("single", 8 if match[0].isdigit() else 7, match[0], rest)
    if rest[:1].islower():
        return None
    if match.re is _DECIMAL:
        worded = rest[:1].isalpha() or rest[:1] in '"“([「'
        if not worded or _UNIT.match(rest) or (rest == after and rest[:1].isascii() and rest):
            return None
        return ClauseLabel("decimal", 8 + match[0].count("."), match[0], rest)
    if match.re is _CHINESE and _REFERENCE.match(after):
        return None
    rank = _RANKS.get(match[1].lower(), 1)
    if rank < 5:
        return ClauseLabel("division", rank, match[0], rest) if looks_like_heading(rest) else None
    return ClauseLabel("article", rank, match[0].replace(" ", "") if match.re is _CHINESE else match[0], rest)


def is_first(label: ClauseLabel) -> bool:
    """Return whether a list could start with this label, as with 1 or 3.2.1."""
    return label.kind in ("single", "decimal") and label.text.rpartition(".")[2] == "1"


def follows(label: ClauseLabel, earlier: ClauseLabel | None) -> bool:
    """Return whether the label is the next number after `earlier`, as 3.2.2 is after 3.2.1."""
    stem, dot, last = earlier.text.rpartition(".") if earlier else ("", "", "")
    return last.isdigit() and label.text == f"{stem}{dot}{int(last) + 1}"


def looks_like_heading(text: str) -> bool:
    """Return whether a line looks like a heading, and not like a sentence."""
    if re.search(f"[{HAN}]", text):
        return len(text) <= 40 and not re.search("[。；;！]|[a-z][.] |[，,：:.]$", text)
    return len(text.split()) <= 12 and not _SENTENCE.search(text)


def format_list_number(number: int, form: str) -> str:
    """Format a number in one of Word's list formats, such as Roman numerals. An unknown format gives digits."""
    if form == "none":
        return ""
    if not 0 < number < 4000:
        return str(number)
    if form.endswith("Letter"):
        text = chr(ord("A") + (number - 1) % 26) * ((number + 25) // 26)
    elif form.endswith("Roman"):
        shapes = ("", "a", "aa", "aaa", "ab", "b", "ba", "baa", "baaa", "ac")
        places = zip(f"{number:04}", ("M??", "CDM", "XLC", "IVX"), strict=True)
        text = "".join(shapes[int(digit)].translate(str.maketrans("abc", signs)) for digit, signs in places)
    elif form == "ordinal":
        text = str(number) + (
            "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
        )
    elif form.startswith("decimalEnclosedCircle") and number <= 20:
        text = chr(ord("①") + number - 1)
    elif form == "ideographTraditional" and number <= 10:
        text = "甲乙丙丁戊己庚辛壬癸"[number - 1]
    elif form.startswith(("chinese", "japanese", "taiwanese")):
        places = zip(f"{number:04}", ("千", "百", "十", ""), strict=True)
        text = "".join("零一二三四五六七八九"[int(digit)] + (unit if int(digit) else "") for digit, unit in places)
        text = re.sub("^一十", "十", re.sub("零+", "零", text).strip("零"))
    else:
        text = f"{number:02}" if form == "decimalZero" else str(number)
    return text.lower() if form.startswith("lower") else text
