"""Which columns are likely to be about a person, by their names or by their values."""

import re

from packhouse.config.documents import Mask
from packhouse.config.masking import masker
from packhouse.core.access_rules import HIDDEN
from packhouse.core.headers import normalise_header
from packhouse.pipeline.init.draft_types import Column, Table
from packhouse.pipeline.init.naming import Phrases, stems
from packhouse.pipeline.init.person_names import FIRM, NAME, why_names_people

_PERSONAL = Phrases("""
    email e_mail mail phone telephone tel mobile cellphone fax whatsapp wechat address addr street zip zipcode
    postcode postal birth birthday birthdate dob age gender sex ethnicity race religion marital nationality ssn
    social_security national_id passport id_card idcard tax_id cpf driver_license iban bank_account account_number
    card_number card_no credit_card salary wage income bonus compensation base_pay gross_pay net_pay pay_rate
    hourly_rate national_insurance social_insurance disability allergy leave_type ship_to bill_to diagnosis medical ip
    latitude longitude lat lng lon first_name last_name middle_name full_name given_name family_name firstname
    lastname fullname surname user_name username nickname contact_name billing_name shipping_name
    ship_name recipient last_four last4
    姓名 名字 昵称 用户名 联系人 收件人 收货人 联系方式 电话 電話 手机 手機 传真 邮箱 郵箱 邮件 微信 qq
    地址 住址 邮编 邮政编码 生日 出生 年龄 性别 民族 宗教 婚姻 籍贯 身份证 身份證 证件号 护照 社保 银行卡
    卡号 银行账号 账号 奖金 请假类型 工资 薪资 薪水 月薪 年薪 病史 诊断 车牌 经度 纬度
""")
_PEOPLE = Phrases("""
    customer client user employee staff person member patient contact student teacher driver applicant candidate guest
    buyer owner manager author lead subscriber 客户 顾客 用户 员工 会员 患者 学生 教师 司机 人员
""")
_ABOUT_PEOPLE = Phrases("leave absence payroll 请假 考勤")
_AMONG_PEOPLE = Phrases("""
    display_name legal_name preferred_name real_name pay performance rating note comment remark bio photo reason
    绩效 备注 照片 原因 事由
""")
_NAME_PARTS = Phrases("first last middle given family full")
_AREAS = Phrases("city town state province region country")
_PUBLIC_FIGURES = Phrases("""
    actor actress cast director producer author writer artist composer musician singer performer athlete
    演员 导演 作者 作家 歌手 艺术家
""")
_BIRTH = Phrases("birth birthday birthdate dob 生日 出生")
_SECRET = Phrases("""
    password passwd pwd pw pass_hash secret api_key access_token refresh_token auth_token private_key session_key
    session_token session_data cvv 密码 密钥 口令
""")
_PASSWORD_HASH = re.compile(r"\$(2[abxy]|argon2\w+|[156y])\$|pbkdf2|scrypt")
_SHAPES = re.compile(r"(\d{1,3}\.){3}\d{1,3}|[A-Z]{2}\d\d( ?[A-Z\d]{4}){3,7}( ?\d{1,3})?")  # an IP address, an IBAN
_mask = masker(Mask(kinds=("phone", "email", "national_id")))


def is_personal(table: Table, column: Column) -> bool:
    return _is_plainly_personal(table, column) or bool(why_names_people(table, column))


def name_doubts(table: Table) -> list[str]:
    """Explain each column that is restricted only because it may hold people's names."""
    guessed = [c for c in table.columns if c.personal and normalise_header(c.name) not in table.found.personal]
    return [
        f"{table.source}: {column.name!r} is restricted because {why}. If it names no people, take it out of "
        "`restricted`."
        for column in guessed
        if column not in table.key and not _is_plainly_personal(table, column)
        if (why := why_names_people(table, column))
    ]


def _is_plainly_personal(table: Table, column: Column) -> bool:
    words = tuple(word for word in column.words if not word.isdigit())  # `name_2` is a name
    if column.kind == "nested":
        names = words + stems(column.sql_type)
        return _PERSONAL.within(names) or _SECRET.within(names) or mentions_people(column)
    # `address_id` points at an address and is none, and `email_sent_at` is a time.
    is_pointer = words[-1:] == ("id",) and column.kind in ("integer", "whole") and not _PERSONAL.end(words)
    is_aside = column.sql_type == "BOOLEAN" or (column.kind == "time" and not _BIRTH.within(column.words))
    is_area = words[:1] == ("address",) and words[1:] in _AREAS  # as open as a column called `city`
    if _PERSONAL.within(words) and not (is_pointer or is_aside or is_area):
        return True
    if (_PEOPLE.end(table.noun) or _ABOUT_PEOPLE.end(table.noun)) and _AMONG_PEOPLE.within(words):
        return not is_aside and not column.is_id
    if words[:1] == ("name",) and words[1:] in _NAME_PARTS:
        return True
    if NAME.end(words) and _PEOPLE.end(NAME.cut(words) or table.noun):
        return not all(map(FIRM.fullmatch, column.sample))
    values = column.sample[:200] if column.kind in ("text", "integer", "whole") else []
    return 2 * sum(_mask(v) == HIDDEN or bool(_SHAPES.fullmatch(v)) or _is_card(v) for v in values) > len(values)


def is_named_personal(column: Column) -> bool:
    return _PERSONAL.within(column.words)


def public_names(table: Table) -> list[Column]:
    """List the restricted names in a table of public figures, such as a film's actors, with no way to contact them."""
    personal = [column for column in table.columns if column.personal and column not in table.key]
    names = [c for c in personal if NAME.end(c.words) or "".join(c.words).endswith(("name", "名"))]
    names = [column for column in names if normalise_header(column.name) not in table.found.personal]
    has_contacts = any(map(mentions_people, personal))
    return names if _PUBLIC_FIGURES.end(table.noun) and not has_contacts else []


def mentions_people(column: Column) -> bool:
    """Whether some of its text holds a phone number, an e-mail address or an identity number."""
    return column.kind in ("text", "nested") and any(_mask(value) != value for value in set(column.sample))


def is_secret(column: Column) -> bool:
    by_name = _SECRET.within(column.words) or column.words[-1:] == ("token",)
    is_salt = column.words == ("salt",) and column.kind == "text"
    return by_name or is_salt or any(map(_PASSWORD_HASH.match, column.sample[:20]))


def _is_card(value: str) -> bool:
    """By its length and Luhn's check digit."""
    digits = re.sub("[ -]", "", value)
    if not re.fullmatch("[3-6][0-9]{14,18}", digits):
        return False
    return sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits))) % 10 == 0
