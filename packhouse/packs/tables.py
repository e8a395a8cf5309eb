"""Arranges a pack's items as text. Entities of one type that hang from one relation share a table.

    Table (LINE_OF [1]) OrderLine: line quantity | all rows: unit_price = 32 (order_lines 2025-06-30T06:39Z)
    [3] 1 4
    [4] 2 1

Every part is set off by a space, and the build has counted each, so the tokens add up without a tokenizer.
"""

from collections.abc import Iterable, Sequence

import msgspec

from packhouse.packs import markup
from packhouse.packs.graph_walk import PackItem
from packhouse.release.manifest import Manifest, MarkupTokens
from packhouse.release.plan import SLOTS, Slot
from packhouse.release.rendering import citation_of
from packhouse.release.type_layouts import TypeLayout
from packhouse.release.value_text import EMPTY

_WORTH_SHARING = 6
"""The tokens that stating a value once must save, to be worth taking it out of the rows."""


class Line(msgspec.Struct):
    """An item that has a line to itself."""

    item: PackItem
    repeated: list[str]
    """The fields that are left out, because they are the key of an entity that it hangs from."""

    def text(self, manifest: Manifest) -> str:
        item, text = self.item, self.item.fragment.text
        for field in self.repeated:
            text = text.replace(field, " ")
        ways = manifest.plan.ways
        links = "".join([markup.link(ways[way], "] [".join(map(str, own))) for way, own in _marks(manifest, item)])
        return f"[{item.mark}]{links}{markup.flags(item.stale, item.overdue)} {text}\n"


def _marks(manifest: Manifest, item: PackItem) -> Iterable[tuple[int, list[int]]]:
    """Groups an item's links, so that a line names each relation once: `(CONSTRAINS [2] [3])`."""
    if len(item.links) < 2 or not manifest.layouts:
        return [(way, [other.mark]) for other, way in item.links]
    marks: dict[int, list[int]] = {}
    for other, way in item.links:
        marks.setdefault(way, []).append(other.mark)
    return marks.items()


class Table:
    def __init__(self, name: str, way: int, rows: list[PackItem], layout: TypeLayout, glue: MarkupTokens) -> None:
        """`way` is the link type of each row's first link, or -1 for rows that have none."""
        self.rows, self._name, self._way, self._layout, self._glue = rows, name, way, layout, glue
        fragments, size, words = [row.fragment for row in rows], len(rows), glue.words
        cells = list(zip(*[one.cells for one in fragments], strict=True))
        first, updated = fragments[0].cell_tokens, len(cells) - 1
        parents = [row.links[0][0] for row in rows] if way >= 0 else []
        self._has_one_parent = parents.count(parents[0]) == size if parents else True
        repeated = layout.foreign_keys.get(way, ())
        if repeated and not _repeats_keys(cells, repeated, parents, layout.key_width):
            repeated = ()
        self._columns: list[int] = []
        self._shared: list[int] = []
        header = words["Table"] + words[f" {name}:"] + (glue.links[way] if parents else 0)
        for place, column in enumerate(layout.columns):
            values = cells[place]
            if place in repeated:
                continue
            if place >= layout.key_width and values.count(values[0]) == size:
                if values[0] == EMPTY:
                    continue
                if first[place] * (size - 1) >= _WORTH_SHARING:
                    header += markup.tokens(glue, " =" if self._shared else " | all rows: =")
                    header += markup.tokens(glue, f" {column}") + first[place]
                    self._shared.append(place)
                    continue
            header += words.get(f" {column}") or markup.tokens(glue, f" {column}")
            self._columns.append(place)
        if cells[updated].count(cells[updated][0]) == size:
            header += first[updated + 1]
        else:
            self._columns.append(updated)
            header += words[" updated"] + words[markup.timeline_source(fragments[0].source)]
        self.header_tokens = header

    def row_tokens(self) -> list[int]:
        columns, last, glue = self._columns, self._columns[-1], self._glue
        parent, counts = 0 if self._has_one_parent else glue.reference, []
        for row in self.rows:
            cell_tokens = row.fragment.cell_tokens
            tokens = row.overhead + parent + row.fragment.break_tokens[last]
            for place in columns:
                tokens += cell_tokens[place]
            if len(row.links) > 1:
                tokens += sum([glue.reference if self._is_bare(way) else glue.links[way] for _, way in row.links[1:]])
            counts.append(tokens)
        return counts

    def text(self, manifest: Manifest) -> str:
        first, names, columns = self.rows[0], (*self._layout.columns, "updated"), self._columns
        ways = manifest.plan.ways
        if self._has_one_parent:
            link = markup.link(ways[self._way], first.links[0][0].mark) if first.links else ""
            parts = [f"Table{link} {self._name}:"]
        else:
            parts = [f"Table {self._name}:{markup.link(ways[self._way], markup.ROW_MARK)}"]
        parts += [f" {names[place]}" for place in columns]
        if self._shared:
            parts += [" | all rows:", *(f" {names[place]} = {first.fragment.cells[place]}" for place in self._shared)]
        has_times = columns[-1] == len(names) - 1
        parts.append(markup.timeline_source(first.fragment.source) if has_times else f"{citation_of(first.fragment)}\n")
        for row in self.rows:
            cells, links = row.fragment.cells, ""
            for other, way in row.links[self._has_one_parent :]:
                links += f" [{other.mark}]" if self._is_bare(way) else markup.link(ways[way], other.mark)
            values = " ".join([cells[place] for place in columns])
            parts.append(f"[{row.mark}]{links}{markup.flags(row.stale, row.overdue)} {values}\n")
        return "".join(parts)

    def _is_bare(self, way: int) -> bool:
        """Whether a link is written as a mark alone, under the heading that names its relation."""
        return way == self._way and not self._has_one_parent


def _repeats_keys(cells: list[tuple[str, ...]], places: tuple[int, ...], parents: list[PackItem], width: int) -> bool:
    """Whether these columns hold the key of each row's parent, and leave a column of the row's own key."""
    if sum([place < width for place in places]) == width or len(parents[0].fragment.cells) <= len(places):
        return False
    return all(cells[place] == tuple([one.fragment.cells[n] for one in parents]) for n, place in enumerate(places))


class Arrangement:
    """Items in the order in which they are read, as lines and tables."""

    def __init__(self, manifest: Manifest, items: Sequence[PackItem], anchors: int) -> None:
        """The first `anchors` items each get a line. A table stands where its first row would."""
        layouts, glue, links = manifest.layouts, manifest.glue, manifest.glue.links
        self.items: list[PackItem] = []
        self.blocks: dict[Slot, list[Line | Table]] = {}
        self.tokens = dict.fromkeys(SLOTS, 0)
        groups: dict[object, list[PackItem]] = {item: [item] for item in items[:anchors]}
        for item in items[anchors:]:
            if not (item.fragment.cells and layouts):
                groups[item] = [item]
            elif (key := (item.fragment.id.partition(":")[0], item.links[0][1] if item.links else -1)) in groups:
                groups[key].append(item)
            else:
                groups[key] = [item]
        by_slot: dict[Slot, list[PackItem]] = {}
        for group, rows in groups.items():
            item, block = rows[0], Line(rows[0], [])
            if type(group) is tuple and len(rows) > 1:
                table = Table(group[0], group[1], rows, layouts[group[0]], glue)
                tokens = table.header_tokens + sum(table.row_tokens())
            else:
                table, tokens = None, item.overhead + item.fragment.tokens
                if len(item.links) == 1:
                    tokens += links[item.links[0][1]]
                elif item.links:
                    tokens += sum([links[way] + glue.reference * (len(own) - 1) for way, own in _marks(manifest, item)])
                if type(group) is tuple and (layout := layouts[group[0]]).foreign_cells:
                    tokens -= _leave_out_keys(block, layout)
            if (slot := item.slot) not in by_slot:
                by_slot[slot], self.blocks[slot] = [], []
                tokens += glue.words[markup.HEADINGS[slot]]
            by_slot[slot] += rows
            self.blocks[slot].append(table or block)
            self.tokens[slot] += tokens
        for slot in SLOTS:
            self.items += by_slot.get(slot, ())

    def text(self, manifest: Manifest) -> str:
        parts = []
        for slot in SLOTS:
            if slot in self.blocks:
                parts += [markup.HEADINGS[slot], *[block.text(manifest) for block in self.blocks[slot]]]
        return "".join(parts)


def _leave_out_keys(line: Line, layout: TypeLayout) -> int:
    """Marks the fields that repeat the key of an entity that the line hangs from, and gives their tokens."""
    fragment, saved = line.item.fragment, 0
    for parent, way in line.item.links:
        for place, key in zip(layout.foreign_keys.get(way, ()), parent.fragment.cells, strict=False):
            if place in layout.foreign_cells and fragment.cells[place] == key:
                field = f" {layout.columns[place]}={key} "
                if fragment.text.count(field) == 1 and field not in line.repeated:  # or a quoted value holds it too
                    line.repeated.append(field)
                    saved += fragment.cell_tokens[len(fragment.cells) + 1 + layout.foreign_cells.index(place)]
    return saved
