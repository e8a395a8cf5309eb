"""Tags durations, amounts, conditions, exclusions and actions in a clause, by English and Chinese word patterns."""

import re
from typing import Literal

import msgspec

Kind = Literal["duration", "amount", "condition", "exclusion", "action"]


class Tag(msgspec.Struct, frozen=True):
    """A tagged phrase: its kind, and its start and end offsets in the text."""

    kind: Kind
    start: int
    end: int


NUMBER_WORDS = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen"
    "|eighteen|nineteen|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|hundred|thousand|million|billion"
)
NUMERALS = "〇零一二两三四五六七八九十百千万亿"
_DIGITS = r"\d(?:[\d,.]{0,18}\d)?"
_WORDED = rf"(?:{_DIGITS}|(?:{NUMBER_WORDS})(?:[ -](?:{NUMBER_WORDS})){{0,4}})(?: \(\d+\))?"
_HAN_NUMBER = rf"(?<![第\d.{NUMERALS}])(?:{_DIGITS} ?[十百千万亿]{{0,2}}|[{NUMERALS}]{{1,12}}|半)"
_REST = r"(?:[^,.;:!?\n()|]|[,.](?=\w)|\n(?=[a-z])){0,240}"
_REST_OF_SENTENCE = r"(?:[^.;:!?\n()|]|\.(?=\w)|\n(?=[a-z])){0,300}"
_HAN_REST = r"[^，。；：！？,;\n|]{0,120}"
_HAN_PHRASE = r"(?<![^，。；：！？,;\s|）])[^，。；：！？,;\s|]{1,120}?"

EXCEPTS = (
    r"unless|except(?:ing|ions?)?|exclud(?:e[sd]?|ing)|exclusions?|other than|apart from|save (?:for|as|where|that)"
    r"|notwithstanding|provided,? (?:that|however)|however|but"
    r"|(?:does|do|shall|will) not (?:apply|cover|include|extend)"
    r"|(?:does|do|wo)n['’]t (?:apply|cover|include)"
    r"|not (?:eligible|covered|applicable|refundable|returnable|included)"
    r"|ineligible|non-?(?:refundable|returnable)|exempt(?:ed)?|final sale"
)
HAN_EXCEPTS = (
    r"但(?!不限于)是?|除非|然而|不过|不适用|不包[括含]|不含|不予|不支持|不在此限|不参[与加]|不享受|不受|例外|恕不|概不"
)

# Patterns of a language are tried only on text that has its letters.
_ENGLISH: list[tuple[Kind, str]] = [
    (
        "duration",
        rf"{_WORDED}(?: ?(?:-|–|to) ?{_WORDED})?[\s-]?(?:(?:business|working|calendar|consecutive|full)[\s-])?"
        r"(?:seconds?|minutes?|hours?|days?|weeks?|months?|years?|hrs?|mins?)\b",
    ),
    (
        "amount",
        rf"(?:usd|eur|gbp|cny|rmb|brl) ?{_DIGITS}|{_WORDED} ?(?:%|(?:percent|per cent|(?:us )?dollars?|euros?"
        r"|pounds?|yuan|cents?|usd|eur|gbp|cny|rmb|brl)\b)",
    ),
    (
        "condition",
        r"(?:(?:only )?(?:if|when|whenever|after)|provided that|a?s(?:o)? long as|in the event|in case|subject to"
        rf"|on condition|until)\b{_REST}",
    ),
    ("exclusion", rf"(?!but\b(?! not (?!limited))|however)(?:{EXCEPTS})\b{_REST_OF_SENTENCE}"),
    (
        "action",
        r"(?:must|shall|should|may|cannot|can['’]t|(?:you|we|customers?) (?:can|will)|(?:is|are) (?:not )?"
        rf"(?:required|entitled|allowed|permitted|prohibited)|(?:needs?|agrees?|have|has) to|please)\b(?! \d){_REST}",
    ),
]
_CHINESE: list[tuple[Kind, str]] = [
    (
        "duration",
        rf"(?<!\d[月年])(?<!\d [月年] )(?<![{NUMERALS}]月)(?!\d{{4}} ?年|[〇零一二三四五六七八九]{{4}}年)"
        rf"{_HAN_NUMBER}(?: ?[-~至到] ?[\d{NUMERALS}]{{1,4}})? ?"
        r"(?:个?(?:工作日|自然日|小时|星期)|个半?月|周[年岁]?|分钟|[天日年秒])",
    ),
    (
        "amount",
        rf"(?:人民币)?{_HAN_NUMBER} ?(?:[美欧日港]?元|块钱|倍|[%％]|折)|[百千万]分之[\d点.{NUMERALS}]{{1,8}}",
    ),
    (
        "condition",
        rf"(?:如果|假如|倘若|若(?!干)|一旦|只要|只有|仅限|如(?=[需有遇因未无在发您])){_HAN_REST}"
        rf"|{_HAN_PHRASE}(?:的|(?<![小及同按暂])时|情况下|(?<![最然此])[后前])(?=[，,])",
    ),
    (
        "exclusion",
        rf"(?<![解删免消排扣清拆废开去])除(?!非)[^。；\n]{{1,80}}?外|{_HAN_PHRASE}除外"
        rf"|(?<!不)(?:{HAN_EXCEPTS}){_HAN_REST}",
    ),
    (
        "action",
        rf"(?:应当|应该|必须|不得|不能|不可(?!抗)|禁止|严禁|可以|有权|需要|责令|(?<![申邀聘提])请(?!求)|须(?!知)"
        rf"|(?<![许认])可(?=[在于申凭通联享免退换修])|(?<![相适供对响])应(?=[在于向按由])){_HAN_REST}",
    ),
]
_ENGLISH_PATTERNS = [(kind, re.compile(rf"\b(?:{pattern})", re.ASCII)) for kind, pattern in _ENGLISH]
_CHINESE_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _CHINESE]
_SIGNED_AMOUNT = re.compile(rf"[$€£¥￥] ?{_DIGITS}(?: (?:million|billion)|[km]\b)?")
_HAS_CHINESE = re.compile("[\u4e00-\u9fff]")
_HAS_ENGLISH = re.compile("[a-z]{2}")
_DEFINES = re.compile(
    r"[\"”*] ?(?:\([^()]{0,40}\) )?(?:means?|refers? to|is an?|is the|are)\b| (?:is|are) defined as\b| shall mean\b"
    r"| (?<!this )(?<!that )(?<!which )(?<! by )(?<!any )(?<!other )means (?!of\b|that\b|to\b)"
    r"|是指|系指|指的是|所称|定义为"
)
_STEPS = re.compile(r"\bstep \d|\bfollow(?:ing)? (?:these |the )?steps|\bclick\b|第[一二1-2]步|步骤|点击")
_DEFINITION_HEADING = re.compile(r"definition|glossary|^what (?:is|are)\b|定义|术语|释义|什么是")
_PROCEDURE_HEADING = re.compile(
    r"\bhow (?:to|do|can)\b|procedure|\bsteps?\b|instructions|runbook|如何|怎[么样]|流程|步骤"
)
_NUMBERED_STEP = re.compile(
    r"^\s*\d+[.)、] ?\**(?:open|go|select|choose|enter|submit|send|fill|sign|log|contact|check|print|pack|run|include"
    r"|打开|进入|选择|填写|提交|登录|联系)",
    re.MULTILINE,
)


def tags(text: str) -> list[Tag]:
    """Find the tagged phrases in a text."""
    lower = _lower(text)
    patterns = [*(_ENGLISH_PATTERNS if _HAS_ENGLISH.search(lower) else ())]
    patterns += _CHINESE_PATTERNS if _HAS_CHINESE.search(lower) else ()
    patterns.append(("amount", _SIGNED_AMOUNT))
    spans = sorted(
        (match.start(), -len(match[0].rstrip(" \n*_")), kind)
        for kind, pattern in patterns
        for match in pattern.finditer(lower)
    )
    found, ends = [], dict[Kind, int]()
    for start, minus_length, kind in spans:
        if start >= ends.get(kind, 0):
            ends[kind] = start - minus_length
            found.append(Tag(kind, start, ends[kind]))
    return found


def intents(text: str, heading: str, found: list[Tag]) -> list[str]:
    """Return the kinds of question that a clause answers: `rule`, `procedure` or `definition`."""
    lower, heading, kinds = text.lower(), heading.lower(), {tag.kind for tag in found}
    holds = {
        "rule": kinds - {"condition"},
        "procedure": _PROCEDURE_HEADING.search(heading) or _STEPS.search(lower) or _NUMBERED_STEP.search(lower),
        "definition": _DEFINITION_HEADING.search(heading) or _DEFINES.search(lower),
    }
    return [intent for intent, evidence in holds.items() if evidence]


def _lower(text: str) -> str:
    """Lower-case a text without changing its length. İ is the one letter whose lower case is longer."""
    return text.replace("İ", "I").lower()
