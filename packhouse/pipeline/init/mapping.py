"""From tables to entities, relations and events."""

import re
from collections import Counter
from typing import Any

from packhouse.core import ids
from packhouse.core.headers import normalise_header
from packhouse.core.name_folding import is_chinese
from packhouse.core.sql_quoting import identifier, literal
from packhouse.pipeline.init import (
    child_tables,
    embedded_entities,
    foreign_keys,
    naming,
    personal_data,
    primary_keys,
    relation_names,
    table_kinds,
)
from packhouse.pipeline.init.draft_types import Column, Draft, DraftEntry, Table
from packhouse.pipeline.init.naming import PEOPLE, UPDATED, Phrases, UniqueNames, is_usable_in_config
from packhouse.pipeline.init.table_kinds import EventLogColumns, LinkTableColumns
from packhouse.pipeline.init.table_profiler import TableProfiler
from packhouse.pipeline.init.trial_landing import TrialLanding
from packhouse.pipeline.init.unfit_columns import is_load_stamp, why_unfit
from packhouse.pipeline.land.nested_sources import name_in_child

_Key = str | list[str]
PRIVACY = {"any": ["roles:privacy"]}
_MAX_EDGE_KINDS = 20
_NESTED_LEVELS = 3
_FEWEST_STEPS = 3
"""With fewer times, a timeline would only repeat the fields."""
_LONGEST_FIELD = 150
"""The mean length of a text above which packs show it as a passage alone."""
_BUILT_IN_RELATIONS = ("CAUSES", "CONSTRAINS", "EVIDENCED_BY", "INFERS", "REFERENCES", "DERIVED_FROM", "SUPERSEDES")
_NAME = Phrases("name title 名称 姓名 标题 名 全称 简称")
_LABEL = Phrases(
    "name title subject summary short_description full_name display_name company_name legal_name trading_name"
    " business_name 名称 姓名 标题 主题 名字"
)
_OTHERS_NAME = Phrases(
    "contact owner manager ship shipping billing recipient sender job first last middle 联系人 收件人"
)
_OWN_CODE = Phrases("ref tracking serial badge confirmation")
_FIRST, _LAST = Phrases("first_name firstname given_name"), Phrases("last_name lastname family_name surname")


class Mapper:
    def __init__(self, data: TableProfiler, draft: Draft, source_names: UniqueNames, trials: TrialLanding) -> None:
        self._trials = trials
        self._relations: list[tuple[naming.Words, naming.Words, DraftEntry]] = []
        """Each relation, after the name that it should have and what tells it from others of that name."""
        self._data, self._draft, self._source_names = data, draft, source_names
        self._type_names, self._relation_names = UniqueNames(), UniqueNames(*_BUILT_IN_RELATIONS, "DECISION")
        self._types: dict[Table, str] = {}
        self._sourceless: dict[naming.Words, str] = {}
        self._examples: list[tuple[int, str]] = []
        """An id of each type, after how much its pack is likely to hold."""

    def run(self) -> None:
        data, tables = self._data, self._data.tables
        self._find_keys()
        parents = list(tables)
        for _ in range(_NESTED_LEVELS):
            parents = [one for table in parents for one in child_tables.add_child_tables(data, self._trials, table)]
            if parents:
                self._find_keys()
        if taken_out := [
            one
            for table in list(tables)
            for one in embedded_entities.extract_embedded_entities(data, table, self._source_names)
        ]:
            self._draft.sources += taken_out
            self._find_keys()
        for table in tables:
            child_tables.drop_mirrored_lists(data, table)
            if len(table.references) > 1:
                ends = [reference.target.noun for reference in table.references]
                table.noun = naming.without_link_affix(table.noun, ends, bool(table_kinds.as_link(table)))
        if len(tables) == 1 and tables[0].key and tables[0].key[0].is_id:  # `Jira.csv` holds what its key names
            tables[0].noun = tables[0].key[0].stem or tables[0].noun
        targets = {reference.target for table in tables for reference in table.references}
        targets |= {table for table in tables if any(table.found.personal.values())}  # only a type restricts columns
        shaped = {
            table: table_kinds.as_log(table) or table_kinds.as_link(table) for table in tables if table not in targets
        }
        things = [table for table in tables if not shaped.get(table)]
        for table in things:
            self._types[table] = self._type_names.take(naming.camel_case(table.noun), "Row")
            table.key = table.key or primary_keys.composite_key(data, table)
        for table in things:
            foreign_keys.find_composite_references(data, table, things)
        for table in tables:
            if isinstance(shape := shaped.get(table), EventLogColumns):
                self._log(table, shape)
            elif isinstance(shape, LinkTableColumns):
                self._link(table, shape)
            else:
                self._entity(table)
        self._name_relations()
        self._draft.example = max(self._examples, key=lambda example: example[0])[1] if self._examples else None

    def _find_keys(self) -> None:
        for table in self._data.tables:
            table.references, table.doubts = [], []
            for column in table.columns:
                guess = column.personal or personal_data.is_personal(table, column)
                column.personal = table.found.personal.get(normalise_header(column.name), guess)
                if table.found.personal.get(normalise_header(column.name)):
                    column.inner = None  # ids inside it would become edges that anyone sees
            table.key = primary_keys.declared_or_id_key(self._data, table)
        for table in self._data.tables:
            foreign_keys.add_declared_references(self._data, table)
            child_tables.add_parent_references(table)
        foreign_keys.find_single_column_references(self._data)

    def _entity(self, table: Table) -> None:
        name, source, key = self._types[table], table.source, self._columns(table, table.key)
        self._doubt_own_id(table)
        if not table.key:
            source, key = self._numbered(table)
        settings: dict[str, Any] = {"source": source, "key": key}
        if label := _label(table):
            settings["label"] = label
        codes = [c for c in table.columns if _is_own_code(table, c) and self._data.is_key(table, [c])]
        if aliases := [*(f"{{{column.name}}}" for column in codes), *_family_name_first(table)]:
            settings["aliases"] = aliases
        times = table_kinds.event_time_columns(table)
        if updated := [column for column in times if UPDATED.within(column.words)]:
            settings["updated_at"] = updated[0].name
        if time := table_kinds.main_time(table):
            settings["time"] = time.name
            self._draft.has_times |= any(column.sql_type.startswith("TIMESTAMP") for column in table.columns)
        settings |= _fields(name, table, self._documents(name, table, source, key))
        settings |= _descriptions(table, settings.get("fields"))
        if table.found.is_sample and not table.found.primary_key:
            table.doubts.append(f"{name}: the key is unique in a sample of {table.rows:,} rows. A build checks all.")
        if len(table.key) == 1 and any(table.noun in people for people in PEOPLE):
            is_english = "".join(table.noun).isascii()
            self._draft.callers[name] = f"{naming.snake_case(table.noun)}_id" if is_english else table.key[0].name
        if public := personal_data.public_names(table):
            table.doubts.append(
                f"{name}: the names in {_listed(public)} look public. If they are, take them out of `restricted`, so "
                "that any caller can read them and ask by them."
            )
        else:
            table.doubts += personal_data.name_doubts(table)
        self._doubt_personal_key(table, table.key)
        free = [column for column in table.columns if not column.personal and not column.is_id]
        self._draft.mask |= any(map(personal_data.mentions_people, free))
        self._draft.entities.append(DraftEntry(name, settings, table.doubts, public=[c.name for c in public]))
        for reference in table.references:
            rows, start, end = source, key, self._columns(table, reference.columns)
            if reference.columns[0].sql:
                rows, start, end = self._unpacked(source, key, reference.columns[0])
            named, ends = relation_names.reference_name(table, reference), {self._types[reference.target]: end}
            self._relation(named, table.noun, rows, {name: start}, ends, [reference.doubt])
        steps = UniqueNames()
        columns = {steps.take(_activity(table, c), "dated"): c.name for c in times if c not in updated}
        if len(columns) >= _FEWEST_STEPS:
            log = {"source": source, "entity": {name: key}, "columns": columns}
            self._draft.events.append(
                DraftEntry(self._source_names.take(f"{naming.snake_case(table.noun)}_steps"), log)
            )
        incoming = sum(one.target is table for other in self._data.tables for one in other.references)
        self._example(name, table, table.key, 2 * incoming + len(table.references) + len(columns))

    def _doubt_own_id(self, table: Table) -> None:
        own = [column for column in table.columns if column.can_identify and primary_keys.is_own_id(table, column)]
        if own and len(table.key) != 1 and 0 < (count := self._data.clashes(table, own[:1])) <= table.rows / 5 + 1:
            table.doubts.append(
                f"{table.source}: {own[0].name!r} looks like the key, but {count:,} row(s) lack it or repeat it with "
                "other values. If they are mistakes, mend them and make it the key."
            )

    def _doubt_personal_key(self, table: Table, key: list[Column]) -> None:
        if exposed := [column for column in key if column.personal]:
            table.doubts.append(f"{table.source}: {_listed(exposed)} seems personal, but a key cannot be hidden.")

    def _numbered(self, table: Table) -> tuple[str, str]:
        key = UniqueNames(*(naming.snake_case(naming.split(column.name)) for column in table.columns)).take(
            "row_number"
        )
        query = f"select row_number() over () as {key}, * from {identifier(table.source)}"
        table.doubts.append(f"{table.source} has no key, so its rows are numbered. Their ids change with their order.")
        return self._query(f"{table.source}_numbered", query), key

    def _unpacked(self, source: str, key: _Key, column: Column) -> tuple[str, _Key, str]:
        """Add a source with a row for each id inside a column. Return its name, and the columns of the two ends."""
        parts = [key] if isinstance(key, str) else key
        if column.sql == f"unnest({identifier(column.name)})":
            name = self._source_names.take(f"{source}_{column.name}")
            self._draft.sources.append(DraftEntry(name, {"nested": f"{source}.{column.name}"}))
            copies = [name_in_child(source, part) for part in parts]
            return name, copies[0] if isinstance(key, str) else copies, "value"
        keys = ", ".join(map(identifier, parts))
        query = f"select {keys}, {column.sql} as {identifier(column.name)} from {identifier(source)}"
        return self._query(f"{source}_{column.name}", query), key, column.name

    def _query(self, wanted: str, sql: str) -> str:
        """Add a source, and give its name."""
        self._draft.sources.append(DraftEntry(name := self._source_names.take(wanted), {"sql": sql}))
        return name

    def _documents(self, name: str, table: Table, source: str, key: _Key) -> Column | None:
        """Make the table's prose searchable. Return its column if it is too long to be a field as well."""
        if not (found := table_kinds.as_documents(table)):
            return None
        title, body = found
        settings = {"source": source, "key": key, **({"title": title.name} if title else {}), "text": body.name}
        self._draft.documents.append(DraftEntry(table.source, settings | {"about": name}))
        return body if body.length > _LONGEST_FIELD else None

    def _log(self, table: Table, log: EventLogColumns) -> None:
        reference = table.reference(log.case)
        noun = log.case.stem[:1] if log.case.stem[:1] == ("case",) else log.case.stem or ("case",)
        owner = self._end(table, log.case, noun)
        settings = {"source": table.source, "entity": owner, "activity": log.activity.name, "time": log.time.name}
        doubts = [reference.doubt] if reference and reference.doubt else []
        if rest := [column for column in table.columns if column not in log and column not in table.key]:
            doubts.append(f"{table.source} is taken as an event log, so packs do not show {_listed(rest)}.")
        self._draft.events.append(DraftEntry(table.source, settings, doubts))

    def _link(self, table: Table, link: LinkTableColumns) -> None:
        first, second = (one.target if one else None for one in map(table.reference, (link.start, link.end)))
        start, end = (self._end(table, column, ("node",)) for column in (link.start, link.end))
        if first and second and first is not second and table.noun[: len(second.noun)] == second.noun:
            first, second, start, end = second, first, end, start
        doubts = [reference.doubt for reference in table.references]
        kinds = self._data.distinct(table, link.kind, _MAX_EDGE_KINDS + 1) if link.kind else []
        is_split = (
            link.kind and len(kinds) <= _MAX_EDGE_KINDS and all(kind and is_usable_in_config(kind) for kind in kinds)
        )
        used = (link.start, link.end, link.kind if is_split else None)
        if rest := [
            column for column in table.columns if column not in used and not table_kinds.says_nothing(table, column)
        ]:
            doubts.append(f"{table.source} is taken as a link table, so packs do not show {_listed(rest)}.")
        if not (link.kind and is_split):
            named = relation_names.link_name(table, first, second)
            self._relation(named, first.noun if first else (), table.source, start, end, doubts)
            return
        for kind in kinds:
            query = f"select * from {identifier(table.source)} where trim({identifier(link.kind.name)}) = "
            source = self._query(f"{table.source}_{naming.snake_case(naming.split(kind))}", query + literal(kind))
            self._relation(naming.split(kind), table.noun, source, start, end, doubts)
            doubts = []

    def _end(self, table: Table, column: Column, noun: naming.Words) -> dict[str, str | list[str]]:
        if reference := table.reference(column):
            return {self._types[reference.target]: self._columns(table, [column])}
        if noun not in self._sourceless:
            name = self._sourceless[noun] = self._type_names.take(naming.camel_case(noun), "Case")
            table.doubts = [f"No table describes a {name}, so it is known only by {column.name!r} in {table.source}."]
            self._doubt_personal_key(table, [column])
            self._draft.entities.append(DraftEntry(name, {}, table.doubts))
            self._example(name, table, [column], 1)
        return {self._sourceless[noun]: self._columns(table, [column])}

    def _relation(
        self,
        named: naming.Words,
        owner: naming.Words,
        source: str,
        start: object,
        end: object,
        doubts: list[str | None],
    ) -> None:
        settings = {"source": source, "from": start, "to": end}
        self._relations.append((named, owner, DraftEntry("", settings, [doubt for doubt in doubts if doubt])))

    def _name_relations(self) -> None:
        """Put the owner's name before a name that is wanted twice: RENTAL_HANDLED_BY and PAYMENT_HANDLED_BY."""
        wanted = Counter(named for named, _, _ in self._relations)
        for named, owner, entry in self._relations:
            said = owner[: len(owner) - (owner[-1:] == named[:1])] if wanted[named] > 1 else ()
            entry.name = self._relation_names.take(naming.snake_case((*said, *named)).upper(), "RELATED")
            entry.settings = {"type": entry.name, **(entry.settings or {})}
            self._draft.relations.append(entry)

    def _columns(self, table: Table, key: list[Column]) -> str | list[str]:
        """As the mapping names a key. One that is written `7.0` is also typed, so that it joins `7`."""
        for column in key:
            if column.kind == "whole":
                table.found.settings.setdefault("types", {})[column.name] = "integer"
        return key[0].name if len(key) == 1 else [column.name for column in key]

    def _example(self, name: str, table: Table, key: list[Column], richness: int) -> None:
        row = self._data.first(table, key) if key else {"": 1}
        if entity := ids.entity_id(name, list(row), row):
            self._examples.append((richness if entity.isprintable() else -1, entity))


def _fields(name: str, table: Table, body: Column | None) -> dict[str, Any]:
    """What packs show of a row, and to whom."""
    settings: dict[str, Any] = {}
    unfit = {column: why for column in table.columns if column not in table.key and (why := why_unfit(column))}
    if doubtful := [f"{column.name!r} ({why})" for column, why in unfit.items() if not is_load_stamp(column)]:
        table.doubts.append(f"{name}: `fields` leaves out {', '.join(doubtful)}.")
    shown = [c for c in table.columns if c not in unfit and c is not body and (c in table.key or not c.is_bookkeeping)]
    if shown != table.columns or table.is_trimmed:
        shown = [c for c in shown if is_usable_in_config(c.name) and not (c.inner and table.reference(c.inner))]
        settings["fields"] = [column.name for column in shown]
    if hidden := [column for column in shown if column.personal and column not in table.key]:
        settings["restricted"] = {column.name: PRIVACY for column in hidden}
    return settings


def _descriptions(table: Table, fields: list[str] | None) -> dict[str, Any]:
    """Take the comments on the table and on the columns that packs show. Only a first paragraph is worth its tokens."""

    def usable(comment: str) -> str:
        text = " ".join(re.split(r"\n\s*\n", comment.strip())[0].split())
        return text.replace("${", "$ {")  # it would be read as an environment variable

    shown = [column.name for column in table.columns if is_usable_in_config(column.name)] if fields is None else fields
    comments = {name: usable(table.found.descriptions.get(normalise_header(name), "")) for name in shown}
    settings = {
        "description": usable(table.found.description),
        "descriptions": {name: text for name, text in comments.items() if text},
    }
    return {key: value for key, value in settings.items() if value}


def _is_own_code(table: Table, column: Column) -> bool:
    """Tell whether a column may be a second number of the row itself, as `invoice_no` is in `invoices`."""
    if column.kind != "text" or not column.is_id or column in table.key or table.reference(column):
        return False
    is_named_for_it = any(own.startswith(word) for word in column.stem for own in table.noun)  # also `emp_no`
    is_own = not column.stem or is_named_for_it or _OWN_CODE.within(column.words)
    return is_own and not (column.is_bookkeeping or column.personal or why_unfit(column))


def _own_texts(table: Table) -> list[Column]:
    texts = [c for c in table.columns if c.kind == "text" and c.filled and not re.search("[{}]", c.name)]
    return [column for column in texts if column not in table.key and not table.reference(column)]


def _name_parts(table: Table) -> tuple[Column, Column] | None:
    texts = _own_texts(table)
    first, last = (next((c for c in texts if _without_name_prefix(c) in names), None) for names in (_FIRST, _LAST))
    return (first, last) if first and last else None


def _family_name_first(table: Table) -> list[str]:
    """Give the alias that finds 张伟 where 伟 is a first name and 张 a last name."""
    parts = _name_parts(table)
    return [f"{{{parts[1].name}}} {{{parts[0].name}}}"] if parts and any(map(is_chinese, parts[1].sample)) else []


def _label(table: Table) -> str | None:
    if parts := _name_parts(table):
        first, last = (f"{{{part.name}}}" for part in parts)
        return last + first if all(map(is_chinese, parts[1].sample)) else f"{first} {last}"
    texts = _own_texts(table)
    own = [c for c in texts if _NAME.end(c.words) and (cut := _NAME.cut(c.words)) and table.noun[-len(cut) :] == cut]
    short = (column for column in texts if column.length < 120)
    plain = [c for c in short if c.words in _LABEL or c.words == table.noun or c.name.lower() == "label"]
    described = [c for c in texts if c.words == (*table.noun, "description") and c.length < 60]
    # `customer_name` in `orders` is someone else's name, so any other name must differ from row to row.
    named = [c for c in texts if _NAME.end(c.words) and c.length < 120 and not _OTHERS_NAME.within(c.words)]
    named = [c for c in named if c.filled == table.rows and len(set(c.sample)) == len(c.sample)]
    named = [c for c in named if not any(people.within(c.words) for people in PEOPLE)]
    return next((f"{{{column.name}}}" for column in (*own, *plain, *described, *named)), None)


def _without_name_prefix(column: Column) -> naming.Words:
    """Read `name_first_name` and `name_first`, as `flatten` makes them, as `first_name`."""
    if column.words[:1] != ("name",) or len(column.words) == 1:
        return column.words
    return column.words[1:] if column.words[-1].endswith("name") else (*column.words[1:], "name")


def _activity(table: Table, column: Column) -> str:
    """`order_approved_at` in `orders` is the step `approved`."""
    said = naming.split(column.name)[column.prefix :][: len(naming.WHEN.cut(column.words))]
    own = len(table.noun) if column.words[: len(table.noun)] == table.noun else 0
    return naming.snake_case(said[own:] or said)


def _listed(columns: list[Column]) -> str:
    return ", ".join(repr(column.name) for column in columns)
