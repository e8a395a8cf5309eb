"""What the names of tables and columns say, in English and Chinese."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

Words = tuple[str, ...]
"""A Chinese character counts as a word."""

_WORD = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_GLUED = re.compile(r"(?<![a-z])(?!(?:whis|candi|vali)(?:key|date))([a-z]{4,})(?=(?:key|date|number)(?![a-z]))")
_IRREGULAR = {"people": "person", "children": "child", "movies": "movie", "series": "series", "news": "news"}
_IRREGULAR |= {"ids": "id", "dept": "department", "org": "organization", "acct": "account", "emp": "employee"}
_IRREGULAR |= {"cust": "customer"}


@cache
def split(name: str) -> Words:
    spelled = re.sub(r"#\W*$", " no", unicodedata.normalize("NFKC", name)).replace("IDs", "Ids")
    return tuple(_WORD.findall(_GLUED.sub(r"\1 ", _HUMP.sub(" ", spelled).lower())))


def singular(word: str) -> str:
    if word in _IRREGULAR or len(word) < 4:
        return _IRREGULAR.get(word, word)
    return re.sub(r"(?:(?<=ss)|(?<=x)|(?<=ch)|(?<=sh)|(?<=tus))es$|(?<![sui])s$", "", re.sub("ies$", "y", word))


@cache
def stems(name: str) -> Words:
    return tuple(map(singular, split(name)))


class Phrases:
    """Phrases to look for in a name. In the listing, `_` joins the words of one."""

    def __init__(self, listing: str) -> None:
        self._phrases = sorted(map(stems, listing.split()), key=len, reverse=True)

    def within(self, words: Words) -> bool:
        return any(words[at : at + len(one)] == one for one in self._phrases for at in range(len(words)))

    def end(self, words: Words) -> int:
        """How many of the last words are one of the phrases."""
        return next((len(one) for one in self._phrases if words[-len(one) :] == one), 0)

    def cut(self, words: Words) -> Words:
        return words[: len(words) - self.end(words)]

    def __contains__(self, words: Words) -> bool:
        return words in self._phrases


ID = Phrases(
    "id key code no nr num number ref uuid guid pk fk sku sys_id record_id row_id 编号 编码 代码 代号 号 主键 标识"
)
WHEN = Phrases("at on date time timestamp datetime ts dt 时间 日期")
STAFF = Phrases("user employee staff person member agent 用户 员工 人员")
CUSTOMERS = Phrases("""
    customer client user member patient student guest buyer subscriber patron passenger tenant
    客户 顾客 用户 会员 患者 学生
""")
_PROFESSIONS = Phrases("""
    teacher instructor tutor doctor nurse driver courier technician engineer contractor volunteer applicant candidate
    landlord borrower donor 老师 教师 医生 护士 司机
""")
PEOPLE = (CUSTOMERS, STAFF, _PROFESSIONS)
UPDATED = Phrases("updated modified changed last_update update_time update_date modstamp 更新 修改")
_TABLE_PREFIXES = ("tbl", "t", "dim", "fact", "fct", "stg", "raw")
_LINK_AFFIXES = Phrases("bridge brg br xref map mapping link lnk junction jct join assoc association rel m2m")
_TABLE_NOISE = Phrases(
    "data dataset table tbl export list master 表 信息 信息表 列表 数据 数据表 清单 档案 主数据 台账"
)


def without_shared_words(tables: Sequence[str]) -> list[str]:
    """Without the words that most start or end with: `crm_orders_2024` is `orders`, beside two such others."""
    names = list(map(split, tables))
    for edge, rest in ((-1, slice(-1)), (0, slice(1, None))):
        while True:
            counts = Counter(name[edge] for name in names if len(name) > 1 and name[edge].isascii())
            shared = {word for word, count in counts.items() if count > max(2, len(names) * 0.6)}
            if not (
                shared := {word for word in shared if all(row_noun(snake_case(name)) != stems(word) for name in names)}
            ):
                break
            names = [name[rest] if len(name) > 1 and name[edge] in shared else name for name in names]
    return [table if name == split(table) else snake_case(name) for table, name in zip(tables, names, strict=True)]


def row_noun(table: str) -> Words:
    """What one row is: `tbl_orders_export` holds an `order`."""
    name = tuple(word for word in stems(table) if not word.isdigit()) or stems(table)
    name = name[1:] if name[1:] and name[0] in _TABLE_PREFIXES else name
    return _TABLE_NOISE.cut(name) or name or ("row",)


def without_link_affix(noun: Words, ends: Sequence[Words], is_link_table: bool) -> Words:
    """Drop the word that marks a table as joining others: `bridge_animal_vaccine` holds an `animal_vaccine`.

    The word stays where it may be the subject, as in `bridge_inspector` beside a table of bridges.
    """
    named = {word for end in ends for word in end}
    for affix, rest in ((noun[0], noun[1:]), (noun[-1], noun[:-1])):
        if (affix,) in _LINK_AFFIXES and affix not in named and rest and (is_link_table or named.intersection(rest)):
            return rest
    return noun


def snake_case(words: Sequence[str]) -> str:
    return re.sub(r"(?<=[\u3400-\u9fff])_(?=[\u3400-\u9fff])", "", "_".join(words))


def camel_case(words: Words) -> str:
    return "".join(map(str.capitalize, words))


class UniqueNames:
    """Gives out names that the configuration accepts, no two alike."""

    def __init__(self, *reserved: str) -> None:
        self._taken = {name.casefold() for name in reserved}

    def take(self, wanted: str, otherwise: str = "") -> str:
        name = first = re.sub(r"\W+", "_", wanted).strip("_")[:56] or otherwise
        copies = 1
        while name.casefold() in self._taken:
            name = f"{first}_{(copies := copies + 1)}"
        self._taken.add(name.casefold())
        return name

    def give_back(self, name: str) -> None:
        self._taken.discard(name.casefold())


def unusable_name_message(name: str) -> str:
    return f"{name} is left out, as packhouse.yml cannot spell its name. Rename it."


def is_usable_in_config(text: str) -> bool:
    """The configuration reads `${NAME}` from the environment wherever it stands in a value, and is UTF-8."""
    return not re.search(r"\$\{\w+\}|[\ud800-\udfff]", text)
