"""Converts an HTML page to Markdown, without the site's navigation, header and footer."""

import re
from copy import copy

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from packhouse.errors import DataError
from packhouse.pipeline.documents.formats import html_styles
from packhouse.pipeline.documents.markup import Converted, escape_block_marks, escape_markdown, plain_text

_UNSEEN = 'head, script, style, noscript, template, nav, [role="navigation"], #breadcrumb-section, .breadcrumbs'
_HIDDEN = '[hidden], [style*="display:none" i], [style*="display: none" i]'
_LONGEST_SPAN = 1000
_MOST_REPEATS = 50


class _Converter(MarkdownConverter):
    """markdownify's converter, with our own escaping, table cells and list items."""

    def escape(self, text: str, parent_tags: set[str]) -> str:
        """Replace the library's escaping, which would put backslashes inside codes and addresses."""
        words = " ".join(text.split())
        if words and any(re.fullmatch(r"h\d", name) for name in parent_tags) and plain_text(words) != words:
            return re.sub(r"(?s)\S(?:.*\S)?", lambda _: escape_markdown(words), text)
        return escape_block_marks(text)

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Convert a table cell to one line, repeated in each column that it spans unless it is alone in its row."""
        cell, span = " " + " ".join(text.split()).replace("|", "\\|") + " |", _span(el, "colspan")
        has_neighbour = span > 1 and (el.find_next_sibling(["td", "th"]) or el.find_previous_sibling(["td", "th"]))
        return cell * span if has_neighbour and span <= _MOST_REPEATS else cell + " |" * (span - 1)

    convert_th = convert_td

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Convert a list item, keeping its own number or letter."""
        marker = f"{el.get(html_styles.LABEL, '-')} "
        return marker + re.sub(r"\n(?=.)", "\n" + " " * len(marker), text.strip()) + "\n" if text.strip() else "\n"


def to_markdown(html: str) -> Converted:
    """Convert HTML to Markdown, with the page's `<meta name content>` tags as its front matter."""
    page = BeautifulSoup(html, "lxml")
    front = {str(tag["name"]): str(tag["content"]) for tag in page.select("meta[name][content]")}
    title = page.title.get_text() if page.title else ""
    html_styles.inline_stylesheets(page)
    folded = {name for opener in page.select("[aria-controls]") for name in str(opener["aria-controls"]).split()}
    for tag in page.select(_HIDDEN):
        if not tag.decomposed and tag.get("id") not in folded and tag.get("role") != "tabpanel":  # a click shows these
            tag.decompose()
    for tag in page.select(_UNSEEN):
        tag.decompose()
    main = page.select_one('main, [role="main"]')
    if main is None:
        for tag in page.select('body > header:not(:has(h1)), body > footer, div#footer, [role="contentinfo"]'):
            tag.decompose()
    content = main or page
    for link in content.select("h1 a, h2 a, h3 a, h4 a, h5 a, h6 a"):
        if not re.search(r"\w", link.get_text()):  # the ¶ or # that links to the heading itself
            link.decompose()
    try:
        unread = html_styles.write_as_text(content)
        text = _convert(page, content)
    except RecursionError:
        raise DataError("its tags are nested too deeply to read. Close them, or `exclude` it.") from None
    if len(headings := content.select("h1")) == 1:
        title = headings[0].get_text()
    return Converted(text, {"title": title} | front, unread)


def _convert(page: BeautifulSoup, content: Tag) -> str:
    # A table with headings inside is the page's layout, and would put them all on one line.
    for layout in content.select("table:has(h1, h2, h3, table)"):
        for part in [layout, *layout.select(":scope > *, :scope > tr > *, :scope > * > tr, :scope > * > tr > *")]:
            part.name = "div"
    for group in content.select("table, thead, tbody, tfoot"):  # no cell reaches past the end of one
        _repeat_tall_cells(page, group)
    return str(_Converter(heading_style="atx", table_infer_header=True).convert_soup(content))


def _repeat_tall_cells(page: BeautifulSoup, group: Tag) -> None:
    """Repeat each cell that spans rows. Markdown has no rowspan, so later cells would shift under the wrong headers."""
    carried: dict[int, tuple[Tag, int]] = {}
    for row in group.find_all("tr", recursive=False) if group.find(rowspan=True) else ():
        own, above, carried, column = row.find_all(["td", "th"], recursive=False)[::-1], carried, {}, 0
        while own or any(at >= column for at in above):
            if column in above:
                cell, rows = copy(above[column][0]), above[column][1]
            else:
                cell = own.pop() if own else page.new_tag("td")
                rows = _LONGEST_SPAN if cell.get("rowspan") == "0" else _span(cell, "rowspan")
            row.append(cell)
            if rows > 1:
                carried[column] = cell, rows - 1
            column += _span(cell, "colspan")


def _span(cell: Tag, name: str) -> int:
    given = str(cell.get(name, "")).strip()
    return min(max(int(given[:9]), 1), _LONGEST_SPAN) if given.isdecimal() else 1
