"""Recognises people's names where no header says so: by the values, and by the columns beside them."""

import re

from packhouse.pipeline.init.draft_types import Column, Table
from packhouse.pipeline.init.naming import Phrases, Words
from packhouse.questions.names.ordinary_words import is_known_name, is_ordinary

NAME = Phrases("name 名 名称")
FIRM = re.compile(r"(?i).*(公司|集团|[厂店]|\b(ltd|limited|inc|llc|corp|gmbh|ag|plc|s\.?a|co)\.?)")
_CONTACT = Phrases("""
    email e_mail mail phone telephone tel mobile cellphone whatsapp wechat birth birthday birthdate dob born ssn
    passport gender 电话 電話 手机 手機 邮箱 郵箱 微信 生日 出生 身份证 性别
""")
# These two lists only keep a column open, so a word that they lack leaks nothing.
_NEVER_PEOPLE = Phrases("""
    city town state province region country county territory district area zone location place airport port station
    site product item part model brand category genre language currency film movie album track book title status type
    activity company organization department team 城市 省 省份 地区 区域 国家 产品 商品 品牌 类别 状态 类型 公司 部门
""")
_ORGANISATIONS = Phrases("""
    supplier vendor shipper carrier publisher manufacturer store shop branch office warehouse depot hotel clinic school
    hospital restaurant venue bank agency 供应商 门店 仓库 学校 医院
""")
_PARTICLES = {"van", "von", "de", "der", "den", "da", "di", "del", "dos", "la", "le", "bin", "al", "mr", "mrs", "ms"}
_WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
_CHINESE_NAME = re.compile(
    "(?:[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何高林罗羅郑鄭梁谢謝宋唐许許韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜"
    "叶程苏魏吕丁任沈姚卢姜崔钟谭陆汪范金石廖贾夏韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严武戴莫孔汤]"
    "|欧阳|司马|上官|诸葛)[\u3400-\u9fff]{1,2}"
)


def why_names_people(table: Table, column: Column) -> str | None:
    """Return the reason to think that a column holds people's names, or None."""
    values = list(dict.fromkeys(filter(None, map(str.strip, column.sample))))[:200]
    if column.kind not in ("text", "nested") or column.is_id or all(map(FIRM.fullmatch, values)):
        return None
    words = tuple(word for word in column.words if not word.isdigit())
    is_called_name = bool(NAME.end(words))
    subject = NAME.cut(words) or table.noun
    if _NEVER_PEOPLE.end(subject):
        return None
    if column.kind == "nested":
        named = sum(any(map(_is_full_name, re.split(r"[][{},:\"]|(?<!\w)'|'(?!\w)", value))) for value in values)
    else:
        named = sum(_is_name(value, is_called_name) for value in values)
    if 2 * named >= len(values):
        return "its values look like people's names"
    if is_called_name and not _ORGANISATIONS.end(subject) and (contact := _contact_beside(table, subject)):
        return f"it stands beside {contact.name!r}"
    return None


def _contact_beside(table: Table, subject: Words) -> Column | None:
    """Find a contact detail or birth date of the row itself, or of the same subject: `kin_phone` for `kin_name`."""
    is_own_name = table.noun[-len(subject) :] == subject
    for other in table.columns:
        is_detail = _CONTACT.within(other.words) or any(re.fullmatch(r"\S+@\S+\.\w+", one) for one in other.sample[:5])
        if is_detail and (is_own_name or other.words[: len(subject)] == subject):
            return other
    return None


def _is_name(value: str, is_called_name: bool) -> bool:
    """Tell whether a value is a full name, or several. Under a header such as `name`, one word or any case will do."""
    if is_called_name and value.isalpha() and is_known_name(value.lower()):
        return not is_ordinary(value.lower())
    value = value.title() if is_called_name and value.islower() else value
    return _is_full_name(value) or all(map(_is_full_name, re.split(r"[;,/&、，]| and ", value)))


def _is_full_name(value: str) -> bool:
    """Tell "Ada Berg", "SMITH, John" and 张伟 from "Brake Pad", whose words the dictionary has only in lower case."""
    if _CHINESE_NAME.fullmatch(value := value.strip()):
        return not is_ordinary(value) and not FIRM.fullmatch(value)
    words = [word for word in re.split(r"[ ,.]+", value) if word and word.lower() not in _PARTICLES]
    if not 1 < len(words) < 5 or FIRM.fullmatch(value) or not all(_WORD.fullmatch(w) and w[0].isupper() for w in words):
        return False
    spelled = [word.lower() for word in words if len(word) > 1]
    return bool(spelled) and all(is_known_name(word) or not is_ordinary(word) for word in spelled)
