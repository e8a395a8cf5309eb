"""Checking statuses, places and other text values, and whether something has happened, against their entity."""

import re
from collections.abc import Iterator, Sequence

from packhouse.core.api_schemas import Flag
from packhouse.questions.data.chinese_glosses import glosses
from packhouse.questions.data.vocabulary import FIELD_NAMES
from packhouse.questions.data.words import has_han, key_of, stems_of_name
from packhouse.questions.names.ordinary_words import CALENDAR, is_ordinary
from packhouse.verify.date_check import moment_of
from packhouse.verify.meanings import has_value, name_parts, spellings
from packhouse.verify.mentions import Clause, Mention, is_status
from packhouse.verify.pack_facts import Field, Record
from packhouse.verify.subjects import UNCHECKED, Candidate, Finding, Reading, named_fields

_PREDICATE = re.compile(
    r"(?i)(?:\b(?:is|are|was|were|been|be|as|remains?|an?|in|by|via|on|with|got|has|have|not|yet|still|now|already|longer)"
    r"|n't|'s|'re|'ve|[:=]|^\W*)\s*(?:(?:currently|still|now|already|the|not|yet|\w+ly) )*[\"'“‘]?$"
)
_HAN_PREDICATE = re.compile(r"[是为在于往到自驻用过任:属].{0,4}$")
_PRESENT = re.compile(r"(?i)(?:\b(?:is|are|status|still|remains?|currently)\b|状态|目前|仍|还是)")
_HAPPENED = re.compile(r"(?i)(?:\b(?:was|were|been|has|have|already|is|not|yet|never)|n't) $|(?:已经?|[未没]有?)$")
_ALL = re.compile(r"(?i)\b(?:all|every|both)\b|全部|都|均|所有")
_BEFORE_PLACE = re.compile(
    r"(?i)(?:\b(?:in|to|from|city is|country is)|[在于往到自]|(?:城市|国家|地)[是为]) ?(?:the )?$"
)
_NOT_STATED = re.compile(r"(?i)\W*(?:not (?:all|every|both)\b|please\b|请|并非[都全所]|不是[都全所])")
_LOCATED = re.compile(
    r"(?i)\b(?:based|located|situated|headquartered|lives?|offices?|campus|city|country|is) (?:is|in) $"
)
_BEFORE_NAME = re.compile(r"(?i)(?:\b(?:by|with|via|is|was)|由) ?$")
_LIFE_CYCLE = key_of("created placed opened confirmed paid shipped delivered completed returned")
_COUNTRIES_AND_SUCH = {"europe", "asia", "america", "africa", "english", "chinese", "usd", "eur", "gbp", "cny", "rmb"}


def check_value(reading: Reading, clause: Clause, at: Mention) -> Finding | None:
    """Check a value that some visible row has. Give None where the words are not used as that value."""
    if at.records and at.text.islower():
        return None
    keys, before = spellings(at.text), clause.before(at)
    if _NOT_STATED.match(before):
        return None
    relations = {key_of(name.replace("_", " ")) for name in reading.facts.plan.relation_types}
    if clause.after(at).startswith(" by ") and key_of(f"{at.text} by") in relations:
        return None  # "held by" is the relation, even where a status is `held`
    names = {name for _, name in at.places}
    following = next((one for one in clause.mentions if one.start >= at.end), None)
    is_ordinary_word = at.text.islower() or (at.start == 0 and is_ordinary(at.text.lower()))
    is_labelled = bool(named_fields(clause, at, names)) or bool(following and following.types)
    if at.is_filter or (is_ordinary_word and not (_PREDICATE.search(before) or is_labelled)):
        return None
    is_state = any(map(is_status, names))
    is_translated = all(term.score < 0.9 for term in reading.facts.values.terms(key_of(at.text), at.text))
    if has_han(at.text) and not is_state:
        is_label = re.match("[是为:]", clause.after(at))  # 客户经理是... names a role, and states no job title
        if is_label or ((is_translated or len(at.text) < 2) and not (_HAN_PREDICATE.search(before) or is_labelled)):
            return None
    is_generic = following and following.types and following.is_plural and following.start - at.end < 2
    if is_generic or (clause.supposes(at) and (is_state or at.text.islower() or has_han(at.text))):
        return None
    candidates = list(reading.candidates(clause, at))
    endings = {stems_of_name(name)[-1:] for name in names} - {("name",)} if not is_state else set()
    topic = reading.topic(clause, at)
    if following and following.types and following.start - at.end < 2:
        topic = following.types[0]
    fitting = [one for one in candidates if (one.record.type, one.field.name) in at.places]
    fitting += [one for one in candidates if stems_of_name(one.field.name)[-1:] in endings and one not in fitting]
    if is_state and not any(one.record.type == topic for one in fitting):
        fitting += [one for one in candidates if is_status(one.field.name) and one.record.type == topic]
    own = [one for one in fitting if one.record.type == topic]
    if named := named_fields(clause, at, {one.field.name for one in fitting}):
        cued = [one for one in fitting if one.field.name in named]
        own = [one for one in cued if one.record.type == topic] or cued if not is_state else own
    # An order is in transit when its shipment is.
    is_borrowed = is_state and not any((one.record.type, one.field.name) in at.places for one in own)
    meant = own + [one for one in fitting if is_borrowed and one.is_definite] if own else fitting
    if any(one.is_definite for one in meant):
        meant = [one for one in meant if one.is_definite]
    if not meant:
        return None
    texts = [
        one for one in candidates if one.record.type == topic and one.is_definite and isinstance(one.field.value, str)
    ]
    if not named and re.search(r"(?:\bis|[:是为]) ?\(?$", before) and any(map(str.isdigit, at.text)):
        labelled = named_fields(clause, at, {one.field.name for one in texts})  # "Phone:", before the fax number
        meant = [one for one in texts if one.field.name in labelled] or meant
    return _judge(reading, clause, at, meant, [one for one in meant if has_value(one.field.value, keys)], is_state)


def _judge(
    reading: Reading, clause: Clause, at: Mention, meant: list[Candidate], holding: list[Candidate], is_state: bool
) -> Finding | None:
    keys, first = spellings(at.text), meant[0]
    steps = [found for one in meant if one.is_definite and is_state and (found := _has_passed(one.record, at))]
    if clause.denies(at):
        past = [] if _PRESENT.search(clause.before(at)) or "longer" in clause.text else steps
        if wrong := [one for one in (*holding, *past) if one.is_definite and one.record.type == first.record.type]:
            return _refuted(at, wrong[0])
        return Finding(first.source) if first.is_definite else UNCHECKED
    listed = next((one for one in reading.named(clause) if one.type == first.record.type), None)
    is_only_value = sum(bool(one.places & at.places) for one in reading.sentence.mentions) == 1
    is_list = listed and len(listed.records) > 1 and listed.mention and len(listed.mention.records) == 1
    is_all = (
        not first.is_definite
        and _ALL.search(clause.text)
        and not re.search(r"(?i)other|except|but|其[他余]|除", reading.sentence.text)
    )
    if holding and is_only_value and (is_list or is_all):
        held = {one.record for one in (*holding, *steps)}
        if wrong := [
            one
            for one in meant
            if one.record not in held
            and one.field.name == holding[0].field.name
            and one.record.type == holding[0].record.type
        ]:
            return _refuted(at, wrong[0])
    if holding:
        return Finding(holding[0].source)
    if steps and not re.search(r"(?i)status|still|currently|状态|目前|仍", clause.before(at)):
        return Finding(steps[0].source)
    is_elsewhere = any(has_value(own.value, keys) for one in meant if one.is_definite for own in one.record.fields)
    if is_elsewhere and not named_fields(clause, at, {one.field.name for one in meant}):
        return UNCHECKED
    if not first.is_definite and (at.text.islower() or has_han(at.text)) and not is_state:
        return UNCHECKED
    if is_state and at.text in ("reviewed", "assessed", "processed") and not clause.before(at).endswith("being "):
        return UNCHECKED  # it comes before any outcome
    is_own = _PRESENT.search(clause.before(at)) and not re.search(
        r"(?i)\b(?:one|(?:an)?others?|rest)\b", clause.before(at)
    )
    if is_state and (first.record.type, first.field.name) not in at.places and not is_own:
        return UNCHECKED
    return _refuted(at, first)


def _has_passed(record: Record, word: Mention) -> Candidate | None:
    """Find what shows that an entity has been through a step: its time, or a status that comes after it."""
    for field in record.fields:
        if moment_of(field.value) and _is_step(field.name, word):
            return Candidate(record, field, True)
    place = next((place for place, one in enumerate(_LIFE_CYCLE) if one in word.meanings), len(_LIFE_CYCLE))
    later = set(_LIFE_CYCLE[place + 1 :])
    if any(field.value is None and _is_step(field.name, word) for field in record.fields):
        return None
    statuses = (field for field in record.fields if is_status(field.name) and isinstance(field.value, str))
    return next((Candidate(record, field, True) for field in statuses if later & set(key_of(field.value))), None)


def _is_step(name: str, word: Mention) -> bool:
    parts = name_parts(name)
    return bool(parts and parts[-1] & word.meanings) and FIELD_NAMES["deadline"].isdisjoint(stems_of_name(name))


def check_word(reading: Reading, clause: Clause, at: Mention) -> Finding | None:
    """Check a word that is no known value: a yes-or-no field, a step that has happened, or an unknown name."""
    if at.types or clause.supposes(at):
        return None
    subjects, facts = reading.subjects(clause, at), reading.facts
    if not (topic := reading.topic(clause, at)) or topic not in facts.by_type:
        return None
    records, is_definite = reading.focus(subjects, topic)
    if not is_definite or len(records) != 1:
        return None
    record, kinds = records[0], facts.schema.fields.get(topic, {})
    is_denied = clause.denies(at)
    for field in record.fields:
        own = Candidate(record, field, True)
        is_opposite = at.text.lower().startswith(("un", "in")) and key_of(at.text[2:]) == stems_of_name(field.name)[-1:]
        if field.name not in kinds or len(name_parts(field.name)) > 2:
            continue
        is_named = (is_opposite or _is_step(field.name, at)) and field.value is not None
        if is_named and (flags := facts.values.flag_values(topic, field.name)):
            is_right = (field.value == flags[1]) != (is_denied != is_opposite)
            return Finding(own.source) if is_right else _refuted(at, own)
        is_event = kinds[field.name] in ("date", "timestamp") and _is_step(field.name, at)
        if is_event and _HAPPENED.search(clause.before(at)) and (at.text.endswith(("ed", "paid")) or has_han(at.text)):
            if is_denied and clause.words[-1] is not at:
                return None  # "was not shipped late"
            return Finding(own.source) if (field.value is None) == is_denied else _refuted(at, own)
    return _check_unknown_status(clause, at, record)


def _check_unknown_status(clause: Clause, at: Mention, record: Record) -> Finding | None:
    """Refute a common status that no visible row has, as "cancelled" may be."""
    common = {"cancel", "reject", "expir", "suspend", "deliv", "ship", "lose", "close", "pend"} & at.meanings
    status = next((one for one in record.fields if is_status(one.name) and isinstance(one.value, str)), None)
    is_stated = _HAPPENED.search(clause.before(at)) and not clause.denies(at)
    is_of_record = any(
        one.types == [record.type] or record in one.records or one.role == "them" for one in clause.mentions
    )
    if not (common and status and is_stated and is_of_record) or len(clause.words) > 3:
        return None
    if has_value(status.value, spellings(at.text)) or _has_passed(record, at):
        return Finding(f"{record.id} {status.name}")
    is_final = common & {"cancel", "reject", "suspend"} or (
        _LIFE_CYCLE.count(key_of(status.value)[0]) and "pend" not in common
    )
    return _refuted(at, Candidate(record, status, True)) if is_final and "close" not in common else None


def unknown_names(reading: Reading, clause: Clause, known: frozenset[str]) -> Iterator[Finding]:
    """Flag a place or a one-word name that is said of an entity, and that neither the pack nor the question has."""
    for at in clause.mentions:
        word, before = at.text, clause.before(at)
        if at.kind != "word" or at.types or at.meanings & known or not reading.facts.records:
            continue
        english = next(iter(glosses(word)), "") if has_han(word) else word
        if not re.fullmatch(r"[A-Z][A-Za-z ]+", english) or english.lower() in CALENDAR | _COUNTRIES_AND_SUCH:
            continue
        fields = [one.field for one in reading.candidates(clause, at) if isinstance(one.field.value, str)]
        places = [one for one in fields if FIELD_NAMES["place"] & set(stems_of_name(one.name))]
        is_place = places and _BEFORE_PLACE.search(before)
        is_name = not has_han(word) and _BEFORE_NAME.search(before)
        is_proper = (is_place and _LOCATED.search(before)) or not is_ordinary(english.lower())
        if (is_place or is_name) and is_proper and not _may_spell(english, places):
            yield Finding("", Flag("entity", word, "The pack does not hold this."))


def _may_spell(name: str, places: Sequence[Field]) -> bool:
    """Tell whether a name may be a stored place in another form, as Washington is WA and Lisbon is Lisboa."""
    name = name.lower()
    for place in places:
        value = str(place.value).lower()
        if value[:4] == name[:4] or (len(value) <= 3 and re.match(".*".join(map(re.escape, value)), name)):
            return True
    return False


def _refuted(at: Mention, candidate: Candidate) -> Finding:
    return Finding(candidate.source, Flag("value", at.text, candidate.describe()))
