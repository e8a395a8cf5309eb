"""Arranges a pack's items as text. Entities of one type that hang from one relation share a table.

    Table (LINE_OF [1]) OrderLine: line quantity | all rows: unit_price = 32 (order_lines 2025-06-30T06:39Z)
    [3] 1 4
    [4] 2 1

Every part is set off by a space, and the build has counted each, so the tokens add up without a tokenizer.
"""

from collections.abc import Iterable, Sequence

from packhouse.packs import markup
from packhouse.packs.graph_walk import PackItem
from packhouse.release.fragments import Fragment
from packhouse.release.manifest import Manifest, MarkupTokens
from packhouse.release.plan import SLOTS, Slot
from packhouse.release.rendering import citation_of
from packhouse.release.type_layouts import TypeLayout
from packhouse.release.value_text import EMPTY

_WORTH_SHARING = 6
"""The tokens that stating a value once must save, to be worth taking it out of the rows."""


def _marks(manifest: Manifest, item: PackItem) -> Iterable[tuple[int, list[int]]]:
    """Groups an item's links, so that a line names each relation once: `(CONSTRAINS [2] [3])`."""
    if len(item.links) < 2 or not manifest.layouts:
        return [(link_type, [other.mark]) for other, link_type in item.links]
    marks: dict[int, list[int]] = {}
    for other, link_type in item.links:
        marks.setdefault(link_type, []).append(other.mark)
    return marks.items()


class Table:
    __slots__ = ("_columns", "_glue", "_has_one_parent", "_layout", "_name", "_shared", "_way", "header_tokens", "rows")

    def __init__(self, name: str, link_type: int, rows: list[PackItem], layout: TypeLayout, glue: MarkupTokens) -> None:
        """`link_type` is the link type of each row's first link, or -1 for rows that have none."""
        self.rows, self._name, self._way, self._layout, self._glue = rows, name, link_type, layout, glue
        first, size, words = rows[0].fragment, len(rows), glue.words
        cells, last, tokens = first.cells, rows[-1].fragment.cells, first.cell_tokens
        header, self._has_one_parent = layout.header_tokens, True
        repeated: tuple[int, ...] = ()
        if link_type >= 0:
            header, parent = header + glue.links[link_type], rows[0].links[0][0]
            for row in rows:
                if row.links[0][0] is not parent:
                    self._has_one_parent = False
                    break
            if link_type in layout.foreign_keys and _repeats_keys(
                rows, layout.foreign_keys[link_type], layout.key_width
            ):
                repeated = layout.foreign_keys[link_type]
        columns: list[int] = []
        shared: list[int] = []
        self._columns, self._shared = columns, shared
        updated = len(cells) - 1
        for place, name_tokens in enumerate(layout.column_tokens):
            if place in repeated:
                continue
            if (cell := cells[place]) == last[place] and place >= layout.key_width:
                is_worth_it = cell == EMPTY or place == updated or tokens[place] * (size - 1) >= _WORTH_SHARING
                if is_worth_it and (size == 2 or [row.fragment.cells[place] for row in rows].count(cell) == size):
                    if place == updated:
                        header += tokens[updated + 1]
                    elif cell != EMPTY:
                        header += (
                            markup.tokens(glue, " =" if shared else " | all rows: =") + name_tokens + tokens[place]
                        )
                        shared.append(place)
                    continue
            header += name_tokens
            columns.append(place)
        if columns[-1] == updated:
            header += words[markup.timeline_source(first.source)]
        self.header_tokens = header

    @property
    def has_one_time(self) -> bool:
        return self._columns[-1] < len(self._layout.columns)

    def row_tokens(self) -> list[int]:
        columns, last, glue = self._columns, self._columns[-1], self._glue
        parent, counts = 0 if self._has_one_parent else glue.reference, []
        for row in self.rows:
            cell_tokens = row.fragment.cell_tokens
            tokens = row.overhead + parent + row.fragment.break_tokens[last]
            for place in columns:
                tokens += cell_tokens[place]
            if len(row.links) > 1:
                tokens += sum(
                    [
                        glue.reference if self._is_bare(link_type) else glue.links[link_type]
                        for _, link_type in row.links[1:]
                    ]
                )
            counts.append(tokens)
        return counts

    def text(self, manifest: Manifest, usual_time: str) -> str:
        first, names, columns = self.rows[0], (*self._layout.columns, "updated"), self._columns
        link_types = manifest.plan.link_types
        if self._has_one_parent:
            link = markup.link(link_types[self._way], first.links[0][0].mark) if first.links else ""
            parts = [f"Table{link} {self._name}:"]
        else:
            parts = [f"Table {self._name}:{markup.link(link_types[self._way], markup.ROW_MARK)}"]
        parts += [f" {names[place]}" for place in columns]
        if self._shared:
            parts += [" | all rows:", *(f" {names[place]} = {first.fragment.cells[place]}" for place in self._shared)]
        is_dated = self.has_one_time and first.fragment.cells[-1] != usual_time
        parts.append(f"{citation_of(first.fragment)}\n" if is_dated else markup.timeline_source(first.fragment.source))
        for row in self.rows:
            cells, links = row.fragment.cells, ""
            for other, link_type in row.links[self._has_one_parent :]:
                links += (
                    f" [{other.mark}]" if self._is_bare(link_type) else markup.link(link_types[link_type], other.mark)
                )
            values = " ".join([cells[place] for place in columns])
            parts.append(f"[{row.mark}]{links}{markup.flags(row.stale, row.overdue)} {values}\n")
        return "".join(parts)

    def _is_bare(self, link_type: int) -> bool:
        """Whether a link is written as a mark alone, under the heading that names its relation."""
        return link_type == self._way and not self._has_one_parent


def _repeats_keys(rows: list[PackItem], places: tuple[int, ...], width: int) -> bool:
    """Whether these columns hold the key of each row's parent, and leave a column of the row's own key."""
    if sum([place < width for place in places]) == width:
        return False
    for row in rows:
        cells, parent = row.fragment.cells, row.links[0][0].fragment.cells
        if [cells[place] for place in places] != parent[: len(places)]:
            return False
    return True


class Arrangement:
    """Items in the order in which they are read, as lines and tables."""

    __slots__ = ("_repeated", "_usual_time", "blocks", "items", "tokens")

    def __init__(self, manifest: Manifest, items: Sequence[PackItem], anchors: int) -> None:
        """The first `anchors` items each get a line. A table stands where its first row would."""
        layouts, glue, links = manifest.layouts, manifest.glue, manifest.glue.links
        self.items: list[PackItem] = []
        self.blocks: dict[Slot, list[PackItem | Table]] = {}
        self.tokens = dict.fromkeys(SLOTS, 0)
        self._repeated: dict[PackItem, list[str]] = {}
        """The fields that a line leaves out, because they are the key of an entity that it hangs from."""
        self._usual_time = ""
        """A time of update that the heading states for all the facts that give none."""
        by_slot: dict[Slot, list[list[PackItem]]] = {}
        tables: dict[tuple[str, int], list[PackItem]] = {}
        for place, item in enumerate(items):
            rows = [item]
            if item.fragment.cells and layouts and place >= anchors:
                key = item.fragment.id.partition(":")[0], item.links[0][1] if item.links else -1
                if (earlier := tables.setdefault(key, rows)) is not rows:
                    earlier.append(item)
                    continue
            if item.slot in by_slot:
                by_slot[item.slot].append(rows)
            else:
                by_slot[item.slot] = [rows]
        for slot in SLOTS:
            if slot not in by_slot:
                continue
            blocks = self.blocks[slot] = []
            tokens, dated = glue.words[markup.HEADINGS[slot]], []
            for rows in by_slot[slot]:
                self.items += rows
                fragment = (item := rows[0]).fragment
                if len(rows) > 1:
                    name = fragment.id.partition(":")[0]
                    blocks.append(
                        table := Table(name, item.links[0][1] if item.links else -1, rows, layouts[name], glue)
                    )
                    tokens += table.header_tokens + sum(table.row_tokens())
                    if table.has_one_time:
                        dated.append(fragment)
                    continue
                blocks.append(item)
                dated.append(fragment)
                tokens += item.overhead + fragment.tokens
                if len(item.links) == 1:
                    tokens += links[item.links[0][1]]
                elif item.links:
                    tokens += sum(
                        [
                            links[link_type] + glue.reference * (len(own) - 1)
                            for link_type, own in _marks(manifest, item)
                        ]
                    )
                if item.links and layouts and len(fragment.cell_tokens) > len(fragment.cells) + 1:
                    layout = layouts[fragment.id.partition(":")[0]]
                    if len(item.links) > 1 or item.links[0][1] in layout.foreign_keys:
                        tokens -= self._leave_out_keys(item, layout)
            if slot == "facts" and len(dated) > 1 and layouts:
                tokens -= self._share_a_time(dated, glue)
            self.tokens[slot] = tokens

    def _leave_out_keys(self, item: PackItem, layout: TypeLayout) -> int:
        """Notes the fields that repeat the key of an entity that the line hangs from, and gives their tokens."""
        fragment, saved = item.fragment, 0
        for parent, link_type in item.links:
            for place, key in zip(layout.foreign_keys.get(link_type, ()), parent.fragment.cells, strict=False):
                if place in layout.foreign_cells and fragment.cells[place] == key:
                    field, repeated = f" {layout.columns[place]}={key} ", self._repeated.setdefault(item, [])
                    if fragment.text.count(field) == 1 and field not in repeated:  # or a quoted value holds it too
                        repeated.append(field)
                        saved += fragment.cell_tokens[len(fragment.cells) + 1 + layout.foreign_cells.index(place)]
        return saved

    def _share_a_time(self, dated: list[Fragment], glue: MarkupTokens) -> int:
        """Moves the commonest time of update to the heading, where that saves tokens, and gives how many."""
        savings: dict[str, int] = {}
        for fragment in dated:
            if not (cells := fragment.cells):  # a computed fact has no time, and must not seem to have this one
                return 0
            if (time := cells[-1]) not in savings:
                savings[time] = -glue.dated_heading - fragment.cell_tokens[len(cells) - 1]
            savings[time] += fragment.cell_tokens[len(cells)] - glue.words[markup.timeline_source(fragment.source)]
        if savings[time := max(savings, key=savings.__getitem__)] <= 0 or time.endswith("+live"):
            return 0
        self._usual_time = time
        return savings[time]

    def text(self, manifest: Manifest) -> str:
        parts, time = [], self._usual_time
        for slot, blocks in self.blocks.items():
            parts.append(markup.dated_heading(time) if time and slot == "facts" else markup.HEADINGS[slot])
            parts += [
                one.text(manifest, time) if isinstance(one, Table) else self._line(manifest, one) for one in blocks
            ]
        return "".join(parts)

    def _line(self, manifest: Manifest, item: PackItem) -> str:
        fragment, link_types, text = item.fragment, manifest.plan.link_types, item.fragment.text
        for field in self._repeated.get(item, ()):
            text = text.replace(field, " ")
        if fragment.cells and fragment.cells[-1] == self._usual_time:
            text = f"{text.rpartition(' (')[0]} ({fragment.source})"
        if len(item.links) == 1:
            links = markup.link(link_types[item.links[0][1]], item.links[0][0].mark)
        else:
            links = "".join(
                [
                    markup.link(link_types[link_type], "] [".join(map(str, own)))
                    for link_type, own in _marks(manifest, item)
                ]
            )
        return f"[{item.mark}]{links}{markup.flags(item.stale, item.overdue)} {text}\n"
