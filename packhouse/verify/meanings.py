"""Reducing English and Chinese words to English stems, so that an answer can be compared with a schema or a passage."""

import re
from collections.abc import Iterator
from functools import lru_cache

from packhouse.questions.data.chinese_glosses import glosses
from packhouse.questions.data.vocabulary import FILLER, HIERARCHY_WORDS, ROLES, SYNONYM_GROUPS, synonym_table
from packhouse.questions.data.words import HAN, Key, has_han, key_of, phrases_in, stem, words_of_name

# Words that answers use and questions seldom do. See `vocabulary.py` for the notation.
_ANSWER_SYNONYMS = """
    place order? create book? 下单 下 订购 下单时间 下单日期
    total amount sum worth value subtotal come? 金额 总额 总价 总计 合计 总金额 价值
    price cost each? apiece? sell? 单价 每件
    due require deadline 到期 要求 应付
    deliver arrival arrive receive? 送到 妥投 抵达 到达
    ship leave? 发出 出库 寄出 发运
    cancel call_off 取消 撤销 作废
    pending await? 待定 等待 待审核 待审批 待付款 待支付
    process processing in_progress 处理中 进行中 正在处理
    open 未结 未解决 开启 未关闭
    approve 批准 获批 通过 同意
    reject decline deny refuse 拒绝 驳回 被拒
    request apply 申请
    receive 收到 到账
    refund reimburse money_back 退款 退还 退回 退费
    expire lapse 过期 失效
    suspend pause on_hold freeze 暂停 冻结 停用
    fail 失败
    confirm 确认
    schedule 排期 安排
    assign 分配 指派
    lose lost loss 丢失 丢件 遗失
    damage break 损坏 破损
    change modify update amend alter 修改 更改 变更 更新 改
    extend extension renew prolong postpone push_back 展期 顺延 推迟 延长 续期 续借 续约 延期
    waive waiver write_off 免除 减免 豁免
    payment disbursement instalment installment payout 款项 拨款 汇款
    pay 拨付 已缴 缴清 付清
    interim midterm 中期
    hold withhold 暂扣 扣留 搁置
    upgrade 升级
    exchange replace swap 换货 更换
    warranty guarantee 保修 质保 保修期
    notice notify 通知
    terminate end 解除 终止
    call depend rely 调用 依赖
    standard regular ordinary normal 标准 普通
    platinum 白金 铂金
    bronze 铜牌 铜卡
    medium 中等
    critical 严重
    limit cap maximum ceiling 上限 限额 额度
    dispute contest 争议 异议
    netherlands nl dutch holland 荷兰
    switzerland ch swiss 瑞士
"""
_SYNONYMS = synonym_table([*SYNONYM_GROUPS, *map(phrases_in, _ANSWER_SYNONYMS.strip().splitlines())])
_TOKEN = re.compile(rf"[{HAN}]+|\d+(?:[.,]\d+)*(?![^\W_{HAN}])|[^\W_{HAN}]+(?:'[a-z]+)?")
_LONGEST_HAN_WORD = 4
_EMPTY = """it its they them their he she his her him i i'm i've i'll we'll you're you've you'll it's this these those
    my by or if can may must should shall could not no any all which who what when where while per up based each
    according under here both yes sure sorry unfortunately however because but 您 您的 你 我 他 她 它 该 其 此 将 会 需
    需要 应 须 可 可以 能 不 未 或 如果 如 若 根据 按照 按 每 号 均 抱歉 是的 以 而 但 则 后 前 时"""
_EMPTY_WORDS = {*phrases_in(_EMPTY), *("".join(words) for words in FILLER if len(words) == 1 or has_han(words[0]))}
_NAME_NOISE = {"at", "on", "is", "has", "of", "in", "by", "to", "date", "time", "timestamp", "ts", "dt", "flag", "id"}


def split_words(text: str, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each word. Chinese is cut at the longest word that a word list has."""
    for match in _TOKEN.finditer(text, start, len(text) if end is None else end):
        at = match.start()
        while has_han(match[0]) and at < match.end():
            sizes = range(min(_LONGEST_HAN_WORD, match.end() - at), 1, -1)
            size = next((size for size in sizes if _is_word(text[at : at + size], text[at + size : match.end()])), 1)
            yield at, at + size
            at += size
        if at == match.start():
            yield match.span()


def _is_word(word: str, rest: str) -> bool:
    """Prefer the words of business: 已发货 is 已 and 发货, whatever else the dictionary has."""
    key = tuple(word)
    if key in _SYNONYMS or key in ROLES or word in HIERARCHY_WORDS:
        return True
    if rest and (word[-1], rest[0]) in _SYNONYMS:
        return False
    return word in _EMPTY_WORDS or bool(glosses(word))


def is_empty(word: str) -> bool:
    """Tell whether a word only holds a sentence together, as "the" and 的 do."""
    return word.lower() in _EMPTY_WORDS


@lru_cache(maxsize=50_000)
def spellings(phrase: str) -> frozenset[Key]:
    """Give a phrase's own stems, those of its synonyms, and for Chinese those of its translations."""
    own = [key_of(phrase)]
    if has_han(phrase):
        own += map(key_of, glosses(phrase))
    return frozenset([*own, *_SYNONYMS.get(own[0], ())]) - {()}


@lru_cache(maxsize=50_000)
def meanings(word: str) -> frozenset[str]:
    """Give the single stems that a word may stand for."""
    found = {"".join(key) for key in spellings(word) if len(key) == 1 or has_han(key[0])}
    if has_han(word):
        found.update(part for key in spellings(word) if len(key) == 2 for part in key if part.isascii())
    return frozenset(one for one in found if one not in _EMPTY_WORDS or one == stem(word))


@lru_cache(maxsize=10_000)
def name_parts(name: str) -> tuple[frozenset[str], ...]:
    """Give the stems of each telling word in the name of a field or relation."""
    if has_han(name):
        words = [name[start:end] for start, end in split_words(name)]
        return tuple(meanings(word) for word in words if word not in ("日期", "时间"))
    return tuple(frozenset([stem(word)]) for word in words_of_name(name) if word not in _NAME_NOISE)


def content_words(text: str) -> list[str]:
    """List the words of a text that carry meaning, without its numbers."""
    words = (text[start:end] for start, end in split_words(text))
    return [word for word in words if not is_empty(word) and not word[0].isdigit()]


def has_value(value: object, keys: frozenset[Key]) -> bool:
    """Tell whether a stored value is the phrase, a translation of it, or a longer form such as `refund_approved`."""
    if not isinstance(value, str):
        return False
    own = key_of(value)
    is_denied = own[:1] in (("not",), ("no",), ("未",), ("待",))
    parts = {own[start:end] for start in range(len(own)) for end in range(start + 1, min(len(own), start + 6) + 1)}
    return bool(keys & ({own} if is_denied else parts | {own}) or (has_han(value) and keys & spellings(value)))
