"""Telling event logs, link tables and tables of documents from tables of things."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from packhouse.pipeline.init import naming, primary_keys
from packhouse.pipeline.init.draft_types import Column, Table
from packhouse.pipeline.init.foreign_keys import ENDS
from packhouse.pipeline.init.naming import UPDATED, Phrases, is_usable_in_config
from packhouse.pipeline.init.unfit_columns import is_load_stamp, why_unfit

_ACTIVITY = Phrases("""
    activity activity_name event event_name event_type action action_type step step_name concept_name transition
    活动 活动名称 事件 事件名称 事件类型 操作 操作类型 动作 步骤 环节 节点
""")
_STATE = Phrases("status state stage stage_name type 状态 类型")
_LOG = Phrases("log history event audit trail tracking timeline change 日志 历史 事件 轨迹 流水 记录")
_CASE = Phrases("case trace 案例 案件")
_PLANNED = Phrases("""
    estimated expected planned scheduled due required promised deadline limit expiry expire expiration valid until eta
    next 预计 计划 预期 截止 到期 有效 期限
""")
_BEGINS = Phrases(
    "created creation placed ordered opened purchase purchased issued occurred start started 创建 下单 开始"
)
_EDGE_KIND = Phrases("relation relationship relation_type type kind rel predicate 关系 关系类型 类型")
_BODY = Phrases("text body content answer article 正文 内容 答案 回答")
_PROSE = Phrases("""
    text body content description comment message note review feedback summary synopsis detail transcript
    正文 内容 描述 评论 评价 留言 反馈 说明
""")
_TITLE = Phrases("title question heading subject 标题 问题 主题")


class EventLogColumns(NamedTuple):
    case: Column
    activity: Column
    time: Column


class LinkTableColumns(NamedTuple):
    start: Column
    end: Column
    kind: Column | None
    """The column that says which relation a row is."""


def event_time_columns(table: Table) -> list[Column]:
    """The columns that say when something took place."""
    times = [
        c for c in table.columns if c.kind == "time" and c.filled and not c.personal and is_usable_in_config(c.name)
    ]
    return [c for c in times if not (_PLANNED.within(c.words) or _lies_ahead(c) or is_load_stamp(c))]


def main_time(table: Table) -> Column | None:
    """Pick the column that says when a row happened: one named after the table or a beginning, or else the earliest."""
    times = [c for c in table.columns if c.kind == "time" and 2 * c.filled > table.rows and not c.personal]
    times = [c for c in times if is_usable_in_config(c.name) and not UPDATED.within(c.words) and not is_load_stamp(c)]
    happened = event_time_columns(table)

    def is_own(column: Column) -> bool:  # `rental_date` or `date` of a rental, also where it lies ahead
        said = naming.WHEN.cut(column.words)
        return not said or table.noun[-len(said) :] == said

    def rank(column: Column) -> tuple[bool, bool, str]:
        return not is_own(column), not _BEGINS.within(column.words), sorted(column.sample)[len(column.sample) // 2]

    return min((c for c in times if c in happened or is_own(c) or _BEGINS.within(c.words)), key=rank, default=None)


def _lies_ahead(column: Column) -> bool:
    tomorrow = str(datetime.now(UTC) + timedelta(days=1))
    return 10 * sum(value > tomorrow for value in column.sample) > len(column.sample)


def as_log(table: Table) -> EventLogColumns | None:
    texts = [c for c in table.columns if c.can_identify and c.kind == "text" and not table.reference(c)]
    activities = [c for c in texts if c.words in _ACTIVITY]
    if _LOG.within(table.noun):
        activities += [c for c in texts if _ACTIVITY.end(c.words) or _STATE.end(c.words)]
    activities = [column for column in activities if len(set(column.sample)) <= 300]
    others = [
        c for c in table.columns if c.can_identify and c not in activities and not primary_keys.is_own_id(table, c)
    ]
    cases = [c for c in others if table.reference(c) or c.is_id or _CASE.within(c.words)]
    if not (activities and cases and (times := event_time_columns(table))):
        return None

    def rank(column: Column) -> tuple[bool, bool, bool]:
        in_name = bool(column.stem) and table.noun[: len(column.stem)] == column.stem
        return not _CASE.within(column.words), not in_name, not table.reference(column)

    return EventLogColumns(min(cases, key=rank), activities[0], max(times, key=lambda column: column.filled))


def as_link(table: Table) -> LinkTableColumns | None:
    """Two ends, and nothing else that a pack would miss."""
    usable = [column for column in table.columns if column.can_identify]
    ends = [column for column in usable if table.reference(column)]
    for first, second in ENDS:
        pair = [next((c for c in usable if c.stem in names), None) for names in (first, second)]
        if pair[0] and pair[1] and set(ends) in (set(), set(pair)):
            ends = [pair[0], pair[1]]
    if len(ends) != 2:
        return None
    rest = [c for c in table.columns if c not in ends and c.filled]
    rest = [c for c in rest if not (c.kind == "time" and UPDATED.within(c.words)) and not says_nothing(table, c)]
    kind = next((c for c in rest if c.words in _EDGE_KIND and c.kind == "text" and c in usable), None)
    # A list of edges with no table of nodes would otherwise make no graph at all.
    if [c for c in rest if c is not kind] and (table.references or len(table.columns) > 5):
        return None
    return LinkTableColumns(ends[0], ends[1], kind)


def says_nothing(table: Table, column: Column) -> bool:
    """Tell whether a link table's column can go: its own id, a stamp, or a nested element's copy of a name."""
    is_copy = bool(table.found.links) and column.words == ("name",)
    is_own_id = column.words == ("id",) or (table.key == [column] and column.is_id)
    return is_own_id or is_copy or column.is_bookkeeping or is_load_stamp(column)


def as_documents(table: Table) -> tuple[Column | None, Column] | None:
    """Find the title and the text of a table whose rows hold prose, such as a ticket's subject and body."""
    texts = [c for c in table.columns if c.kind == "text" and not c.personal and is_usable_in_config(c.name)]
    texts = [c for c in texts if c not in table.key and c.filled and not (c.shape or c.is_id or why_unfit(c))]
    title = next((column for column in texts if _TITLE.end(column.words)), None)
    bodies = [c for c in texts if c is not title and ((title and _BODY.end(c.words)) or _is_prose(c))]
    return (title, max(bodies, key=lambda column: column.length * column.filled)) if bodies else None


def _is_prose(column: Column) -> bool:
    """Tell sentences that differ from row to row. A Chinese character counts as a word."""
    words = sum(len(naming.split(value)) for value in column.sample[:100]) / len(column.sample[:100])
    is_varied = 2 * len(set(column.sample)) > len(column.sample)
    is_markup = column.sample[0].startswith(("{", "[", "http"))
    return is_varied and not is_markup and words >= (8 if _PROSE.end(column.words) else 20)
