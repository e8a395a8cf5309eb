"""Hiding phone numbers, addresses and identity numbers in free text."""

import re
from collections.abc import Callable, Iterator

from packhouse.config.documents import Mask
from packhouse.core.access_rules import HIDDEN

# One character for one, so that an offset into the folded text is an offset into the original.
_FOLD = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) != "，"}
_FOLD |= str.maketrans("\u00a0\u202f\u2009\u3000\u2010\u2011\u2012\u2013\u2212", "    -----")

# \b is of no use here, as Chinese puts no space around a number.
_START = r"(?=[\d(+])(?<![A-Za-z\d])(?<![A-Z\d]-)(?<!\d\.)"
_END = r"(?![A-Za-wyz\d]|-\d|\.\d{1,2}(?!\d))"
_PHONE = rf"""{_START}(?:
      \(?(?:\+|00)86\)?[ -]?1\d\d[ -]?\d{{4}}[ -]?\d{{4}}
    | (?:86[ -]?)?1[3-9]\d[ -]?\d{{4}}[ -]?\d{{4}}                              # China, mobile
    | \(?\+[1-9](?!\d*\.\d\d(?![.\d]))(?:[ .()-]{{0,2}}\d){{7,14}}              # with a country code
    | (?:1[ .-]?)?(?:\([2-9]\d\d\)[ ]?|[2-9]\d\d[.-])\d{{3}}[ .-]\d{{4}}        # North America, and China's 400
    | [2-9]\d\d[ ]\d{{3}}[ -]\d{{4}}
    | \(\d{{2,5}}\)[ ]?(?!(?:19|20)\d\d-(?:19|20)\d\d)\d{{3,5}}[ -]\d{{4}}      # with an area code
    | (?:\(0\d{{2,3}}\)[ ]?|0[1-9]\d{{1,3}}[ -])(?:\d{{6,8}}|\d{{3,4}}[ -]\d{{4}})
    | 0[1-9](?:[ .]\d\d){{4}}
){_END}"""
_ANNOUNCED_PHONE = r"""
    (?i:\b(?:(?:tele|cell)?phone|tel|mobile|cell|fax|whatsapp|call)(?:[ ](?:number|no|me|us))?(?:[ ](?:is|at|on))?
        |电话|電話|手机|手機|传真|热线|致电|拨打|联系方式)(?:号码?)?[是为]?[ .:*#-]{0,6}
    (?!(?:19|20)\d\d[.-]?[01]?\d[.-]?[0-3]?\d(?!\d)|[0-3]?\d[.-][0-3]?\d[.-](?:19|20)\d\d(?!\d))
    (?P<value>\(?\+?\d(?:[ .()-]{0,2}\d){6,14})(?!\d)"""
_NATIONAL_ID = rf"""{_START}(?:
      [1-8]\d{{5}}[ -]?(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[ -]?\d{{3}}[\dXx]    # China
    | (?!000|666)\d{{3}}(?P<gap>[ -])\d\d(?P=gap)\d{{4}}                                          # United States
    | \d{{3}}\.\d{{3}}\.\d{{3}}-\d\d                                                              # Brazil
){_END}"""
_ANNOUNCED_ID = r"""
    (?i:\b(?:ssn|cpf|social[ ]security|national[ ](?:id|insurance))(?:[ ](?:number|no))?(?:[ ]is)?
        |身份证(?:号码?)?[是为]?)
    [ .:*#]{0,6}(?P<value>(?:[A-Z]{2}[ ]?)?\d(?:[ .-]?\d){5,17}(?:[ ]?[A-DXx](?![A-Za-z]))?)"""
_EMAIL = r"""
    (?<![A-Za-zÀ-ɏ\d.%+_\\-])[A-Za-zÀ-ɏ\d.%+_\\-]++(?:'[A-Za-z\d._-]{1,64})?
    @(?:[A-Za-zÀ-ɏ\d-]{1,63}\.){1,8}[A-Za-z]{2,24}"""

_BUILT_IN = {
    kind: [re.compile(pattern, re.VERBOSE | re.ASCII) for pattern in patterns]
    for kind, patterns in {
        "phone": [_PHONE, _ANNOUNCED_PHONE],
        "email": [_EMAIL],
        "national_id": [_NATIONAL_ID, _ANNOUNCED_ID],
    }.items()
}
_OTHER_NUMBER_BEFORE = re.compile(
    r"(?:\b(?:order|invoice|tracking|shipment|sku|po|serial)(?P<named> (?:number|no\.?|id)| ?#)?(?: is)?"
    r"|(?P<named_in_chinese>单|(?:订单|发票|流水|合同|商品)编?)号码?[是为]?|订单|金额"
    r"|[$¥￥€£]|\b(?:usd|cny|rmb|eur))[ :#*-]*$",
    re.IGNORECASE | re.ASCII,
)
_UNIT_AFTER = re.compile(r" ?(?:[美欧日港]?元|(?:USD|CNY|RMB|EUR|dollars|yuan|euros)\b)")


def finder(mask: Mask) -> Callable[[str], Iterator[tuple[int, int]]]:
    """Return a function that yields the start and end of each value to mask in a text. The spans may overlap."""
    built_in = [pattern for kind in mask.kinds for pattern in _BUILT_IN[kind]]
    own = [re.compile(pattern) for pattern in mask.patterns]

    def spans(text: str) -> Iterator[tuple[int, int]]:
        folded = text if text.isascii() else text.translate(_FOLD)
        for pattern in built_in:
            for match in pattern.finditer(folded):
                start, end = match.span("value" if "value" in pattern.groupindex else 0)
                if "@" in match[0] or not _is_another_number(folded, start, end):
                    yield start, end
        for pattern in own:
            for form in {text, folded}:
                yield from (match.span() for match in pattern.finditer(form) if match[0])

    return spans


def masker(mask: Mask) -> Callable[[str], str]:
    """Return a function that replaces each value to mask in a text with `***`."""
    spans = finder(mask)

    def hide(text: str) -> str:
        pieces, done = [], 0
        for start, end in sorted(spans(text)):
            if start >= done:
                pieces += [text[done:start], HIDDEN]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    return hide if mask.kinds or mask.patterns else str


def _is_another_number(text: str, start: int, end: int) -> bool:
    """Tell from the surrounding words whether a phone-like number is really an order number or an amount."""
    if _UNIT_AFTER.match(text, end):
        return True
    before = _OTHER_NUMBER_BEFORE.search(text, max(0, start - 24), start)
    # A bare `order` may be the verb, as in `to order: 415-555-2671`, so it excuses only an unbroken number.
    return bool(before and (before.lastgroup or text[start:end].isdigit()))
