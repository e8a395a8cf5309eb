"""Checking a status that an answer puts in its own words, such as "turned down" or 仍在进行, against the stored one."""

import re
from collections.abc import Iterator

from packhouse.core.api_schemas import Flag
from packhouse.verify.mentions import Clause, Mention, is_status
from packhouse.verify.pack_facts import Record
from packhouse.verify.subjects import Candidate, Finding, Reading

# The words for each state, and the stored states that rule it out. The first pattern that fits a phrase decides.
_STATES = {
    "unpaid": (r"unpaid|outstanding|overdue|past due|in arrears|欠[费款]|逾期|拖欠|待(?:付款?|支付|缴费?)", "paid"),
    "waiting": (
        r"pending|(?:under|in|awaiting) (?:review|approval)|being (?:reviewed|assessed|considered)|wait ?listed"
        r"|on the wait(?:ing)? ?list|queued"
        r"|待(?:审[核批]?|处理|定|批准?)|(?:审[核批查理]|评审)中|正在(?:审[核批查理]|评审)|候补",
        "accepted rejected paid ended completed cancelled failed delivered",
    ),
    "rejected": (
        r"rejected|declined|denied|refused|turned down|unsuccessful|驳回|拒绝|被拒|否决|拒赔|不合格",
        "accepted waiting paid active open delivered",
    ),
    "cancelled": (
        r"cancell?ed|called off|void(?:ed)?|withdrawn|dropped out|revoked|terminated"
        r"|取消|作废|撤[销回]|退[课学出]|终止|注销",
        "accepted waiting paid unpaid active open moving delivered paused completed",
    ),
    "paused": (
        r"frozen|suspended|on hold|held(?! by| in| at| \w+ \w+s)(?: up| back)?|paused|hold$|withheld"
        r"|冻结|暂停|暂扣|扣留|搁置|中止|停用",
        "accepted paid active ended completed delivered cancelled",
    ),
    "failed": (r"failed|bounced|returned|reversed|失败|退回|退票", "paid accepted delivered"),
    "paid": (
        r"paid(?: out| off)?|settled|(?:went|gone) through|disbursed"
        r"|支付|付[清款讫]|结清|缴[清纳费]|到账|拨付|发放|赔付|(?<=已)付",
        "unpaid waiting paused failed rejected open",
    ),
    "accepted": (
        r"accepted|approved|accredited|certified|signed off|successful|in good standing"
        r"|通过(?=了|审|评|验|\W|$)|批准|获批|认证|获准",
        "rejected waiting paused cancelled failed",
    ),
    "delivered": (r"delivered|arrived|送达|签收|送到|妥投", "moving waiting paused cancelled"),
    "moving": (r"in transit|on (?:its|the) way|en route|运输中|在途|途中|在路上", "delivered cancelled"),
    "completed": (r"completed?|finished|完[成结]|结业", "active open waiting paused moving cancelled"),
    "ended": (
        r"closed|ended|expired|lapsed|resolved|inactive|retired|wrapped up"
        r"|结[题束项案]|关闭|过期|失效|解决",
        "active open waiting paused moving",
    ),
    "open": (r"open|unresolved|未[结决]", "ended completed cancelled rejected paid"),
    "active": (
        r"active|ongoing|running|in progress|under ?way|in force|valid"
        r"|进行中|(?<=在)进行|执行中|处理中|有效(?!期)|在[读研职保]|生效中",
        "ended completed paused cancelled rejected",
    ),
}
_PHRASE = re.compile(
    "|".join(f"(?<![a-z-])(?P<{name}>{words})(?![a-z-])" for name, (words, _) in _STATES.items()),
    re.IGNORECASE,
)
_STATED = re.compile(
    r"(?i)(?:\b(?:is|are|was|were|been|has|have|got|remains?|being)|n't|'s)"
    r"(?: (?:not|no longer|never|yet|still|now|already|\w+ly))* $"
    r"|(?:已经?|被|[未没]有?|仍然?|还|正|目前|处于|状态[是为:])[^\W\d]{0,3}$"
)
_STATES_ITSELF = re.compile(r"(?i)went|arrived|bounced|failed|dropped|正在|被|.*中$")
_GENERAL = re.compile(
    r"(?i)^\W*(?:an?|any|every|each|no|nothing|none|some|most|all|not|one|the other)\b"
    r"|\b(?:that|which) \w+ $|期间|凡|部分"
)
_PAST = re.compile(r"(?i)\b(?:previously|earlier|originally|initially|first|last \w+)\b|曾|此前|之前|最初")
_TIMING = re.compile(r"(?i) (?:late|early|on time|in full|until)\b")


def state_of(value: object) -> str:
    """Name the state that a stored status stands for, or give an empty text."""
    text = value.replace("_", " ") if isinstance(value, str) else ""
    if re.match(r"(?i)not? |partial|[未不]|部分", text) or not (found := _PHRASE.search(text)):
        return ""
    return found.lastgroup or ""


def has_state_word(text: str) -> bool:
    return bool(_PHRASE.search(text))


def _status(record: Record) -> Candidate | None:
    fields = [one for one in record.fields if is_status(one.name) and isinstance(one.value, str)]
    return Candidate(record, fields[0], True) if len(fields) == 1 else None


def check_states(reading: Reading, clause: Clause) -> Iterator[tuple[list[Mention], Finding]]:
    """Yield the words of each status that the clause states of one entity, and how it compares with the stored one."""
    for match in _PHRASE.finditer(clause.text):
        start, end, said = clause.start + match.start(), clause.start + match.end(), match.lastgroup or ""
        words = [one for one in clause.mentions if one.start < end and one.end > start]
        if not words or any(one.is_filter or one.records for one in words):
            continue
        at = Mention(start, end, match[0], "word")
        before = clause.before(at)
        is_stated = _STATED.search(before) or _STATES_ITSELF.match(match[0])
        if not is_stated or clause.supposes(at) or _GENERAL.search(before) or _PAST.search(clause.text):
            continue
        if not (own := _subject(reading, clause, at, said)):
            continue
        stored, is_denied = state_of(own.field.value), clause.denies(at)
        is_ruled_out = stored in _STATES[said][1].split()
        if stored != said and not is_ruled_out:
            continue
        if (stored == said) != is_denied:
            yield words, Finding(own.source)
        elif not (is_denied and _TIMING.match(clause.after(at))) and not _may_be_history(clause, said, stored):
            yield words, Finding(own.source, Flag("value", match[0], own.describe()))


def _may_be_history(clause: Clause, said: str, stored: str) -> bool:
    """Tell whether the state may have come before the stored one, as a frozen account was once approved."""
    is_earlier = said in ("accepted", "paid") and stored in ("paused", "cancelled", "failed")
    return is_earlier and any(one.moment or (one.number and said == "accepted") for one in clause.mentions)


def _subject(reading: Reading, clause: Clause, at: Mention, said: str) -> Candidate | None:
    """Find the status of the one entity that the clause is about."""
    facts = reading.facts
    records = {one.record for one in reading.candidates(clause, at) if one.is_definite and _status(one.record)}
    own = [one for one in records if one.type == reading.topic(clause, at)]
    leading = [one for one in clause.mentions if one.end <= at.start]
    if not any(one.types or one.records for one in leading):
        amounts = {one.number.value for one in leading if one.number}
        own = [one for one in records if any(field.value in amounts for field in one.fields)] or own
        # A noun that names no type may be another thing of the pack, which does have this status.
        others = (_status(one) for one in facts.records.values() if one not in own)
        is_elsewhere = any(one and state_of(one.field.value) == said for one in others)
        nouns = [
            one
            for one in leading
            if one in clause.words and not re.fullmatch(r"(?i)status|状态|处于|仍.?|尚.?", one.text)
        ]
        is_pointed_at = re.match(r"\s*[该这此本]", clause.text) and own and own[0] in facts.anchors and said != "paid"
        if own and (status := _status(own[0])) and state_of(status.field.value) in ("paid", "unpaid"):
            nouns = [one for one in nouns if "payment" not in one.meanings]  # a bill's payment has the bill's status
        if nouns and not amounts and not is_pointed_at and (is_elsewhere or at.text.isascii()):
            return None
        if is_elsewhere and not nouns and any(one.number and one.start >= at.end for one in clause.mentions):
            return None  # 已支付12万元 is about a part, such as one payment
    return _status(own[0]) if len(own) == 1 else None
