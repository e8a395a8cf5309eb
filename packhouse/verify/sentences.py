"""Splitting text into sentences and clauses, and telling which of them assert something."""

import re

MARKS = re.compile(r"[\[【]\^? ?(\d{1,9}(?: ?[,、–-] ?\d{1,9})*) ?[\]】]")
_END = re.compile(rf"(?:[.!?][\"'”’)*]*(?=\s|$|\[\d)|[。！？][”’）]?|[!?](?=[^\x00-\x7f]))(?: ?{MARKS.pattern})*|\n")
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|approx|e\.g|i\.e)|(?<![\w'-])[A-Z]|^\s*\d\d?)$",
)
_SHORTENED = re.compile(r"\b(?:[A-Z][a-z]{0,3}|no)$")
_CLAUSE_END = re.compile(
    r"(?i),(?!\d{3}(?!\d))|(?<!\d),|[;()、—|]| [-–] |\b(?:and|but|while|whereas|because|so(?! far)|although)\b"
    r"|但是?|而且?|并且?"
)
NEGATION = re.compile(
    r"(?i)\b(?:not(?! only)|no(?! (?:later|more|less|fewer|problem|worries)|[.,])"
    r"|never|none|nothing|cannot|neither|nor|unable"
    r"|yet to|ineligible|prohibited|forbidden|excluded)\b|\bnon(?=-|[a-z]+able)|n't\b"
    r"|不(?![过同错少仅但到足]|超过|低于|晚于|得超过|得少于)|未(?!来)|没(?!问题)|无(?![论线])|并非|禁止"
)
HYPOTHETICAL = re.compile(
    r"(?i)\b(?:if|once|when|whenever|unless|until|before|(?<!looked )(?<!looks )after"
    r"|will|would|can(?! (?:confirm|see|tell))|cannot|could"
    r"|may(?! \d)|might|must|should|shall|to be|to get|needs?|expected|whether|only|awaiting|waiting for|usually"
    r"|normally|typically)\b|'ll\b|(?:can|won)'t"
    r"|如果|若|一旦|将|会(?![员议计])|可以|可能|能|应(?![商付])|须|需|预计|是否|无法|即可|才|之?后|等待"
)
_COURTESY = re.compile(
    r"(?i)\b(?:thanks?|thank you|sorry|apolog\w+|hello|hi|dear|regards|sincerely|cheers|welcome|let (?:me|us) know"
    r"|feel free|hesitate|happy to|glad to|hope|have a \w+ \w+|anything else|of course|certainly|sure|best wishes"
    r"|good (?:news|morning|afternoon|evening)|please|unfortunately|understand)\b|^\W*(?:yes|no|ok|okay)\W*$"
    r"|谢谢|感谢|抱歉|您好|你好|尊敬的|祝您|随时|(?<![申邀聘])请(?![假求款])|希望|好的|是的|不客气|如有|如需"
)
_QUESTION = re.compile(r"[?？][\"'”’)*\s]*$")


def split_sentences(text: str) -> list[str]:
    """Split a text into sentences. A citation mark after the full stop stays with its sentence."""
    found, start = [], 0
    for end in _END.finditer(text):
        before, after = text[max(start, end.start() - 8) : end.start()], text[end.end() : end.end() + 2].strip()
        goes_on = _ABBREVIATION.search(before) or (_SHORTENED.search(before) and after[:1].isdigit())
        if end[0] != "." or not (goes_on or (after[:1].islower() and _SHORTENED.search(before))):
            found.append(text[start : end.end()])
            start = end.end()
    return [sentence.strip() for sentence in (*found, text[start:]) if any(map(str.isalnum, sentence))]


def split_clauses(text: str, whole: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Give the start and end of each clause. The spans in `whole`, such as names and dates, are never cut."""
    masked = list(text)
    for start, end in whole:
        masked[start:end] = "x" * (end - start)
    cuts = [0, *(edge for match in _CLAUSE_END.finditer("".join(masked)) for edge in match.span()), len(text)]
    return [(start, end) for start, end in zip(cuts[::2], cuts[1::2], strict=True) if text[start:end].strip()]


def is_question(sentence: str) -> bool:
    return bool(_QUESTION.search(sentence))


def is_courtesy(text: str) -> bool:
    return bool(_COURTESY.search(text))
