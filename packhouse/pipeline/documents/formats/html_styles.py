"""Rewrites an HTML page's styles, form controls and icons as text, before the page is converted to Markdown."""

import re

from bs4 import BeautifulSoup, Tag
from soupsieve import SelectorSyntaxError

from packhouse.pipeline.documents.clause_numbers import format_list_number
from packhouse.pipeline.documents.formats import equations
from packhouse.pipeline.documents.formats.symbols import (
    TICKED,
    UNTICKED,
    Position,
    decode_symbol_font,
    superscript_or_subscript,
)

LABEL = "data-packhouse-label"
"""The attribute that holds the number or letter of an item in an ordered list."""

_COMMENT_OR_AT_RULE = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->|@[^{};]*+(?:;|\{(?:[^{}]++|\{[^{}]*+\})*+\})", re.DOTALL)
_MEANINGFUL_STYLE = re.compile(
    r"line-through|list-style|(?<![\w-])(?:vertical-align|position|top|bottom|transform|translate)\s*:", re.IGNORECASE
)
_INLINE = {"span", "a", "font", "small", "b", "i", "em", "strong", "u", "abbr", "var", "cite", "mark", "code"}
_LONGEST_MARK = 20
"""Longer text that is moved up or down is layout, and no superscript."""
_LENGTH = re.compile(r"([+-]?\d*\.?\d+)([a-z%]*)")
_EMS = {"px": 1 / 16, "pt": 1 / 12, "%": 1 / 100, "ex": 0.5, "ch": 0.5, "mm": 0.24, "cm": 2.4, "in": 6}
_MOVED_DOWN = re.compile(r"translatey\(([^()]*)|translate(?:3d)?\([^(),]*,([^(),]*)|matrix\((?:[^(),]*,){5}([^()]*)")
_STRUCK_CLASSES = {"line-through", "text-decoration-line-through"}  # Tailwind and Bootstrap
_LIST_TYPES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_LIST_STYLE = re.compile(r"(lower|upper)-(alpha|latin|roman)")
_ICON = re.compile(r"(?:fa|bi|icon|glyphicon|octicon|lucide|mdi)-(?:(check|tick|ok)|times|xmark|x|close|cross)\b")
_EMBEDDED = {"iframe", "object", "embed", "video", "audio", "canvas"}


def inline_stylesheets(page: BeautifulSoup) -> None:
    """Apply the page's own CSS rules that strike, raise or number text, by copying them to the tags
    that they select.
    """
    sheet = _COMMENT_OR_AT_RULE.sub("", "".join(str(style.string or "") for style in page.find_all("style")))
    for rule in reversed(sheet.split("}")):  # the last declaration wins, and a tag's own stays last
        selector, _, declarations = rule.partition("{")
        if _MEANINGFUL_STYLE.search(declarations):
            try:
                selected = page.select(selector)
            except (SelectorSyntaxError, NotImplementedError):  # such as ::before, which selects no tag
                continue
            for tag in selected:
                tag["style"] = f"{declarations};{tag.get('style', '')}"


def write_as_text(content: Tag) -> set[str]:
    """Rewrite `content` in place, and return the kinds of content that could not be turned into text."""
    unread: set[str] = set()
    for ordered in content.find_all("ol"):
        _label_items(ordered)
    for tag in content.find_all():
        if tag.decomposed:
            continue
        if _is_struck(tag):
            text: str | None = ""
        else:
            text = equations.from_mathml(tag) if tag.name == "math" else _control(tag)
            text = _graphic(tag, unread) if text is None else text
        if text is not None:
            tag.clear(decompose=True)
            tag.append(text)
            if tag.name not in ("td", "th"):
                tag.name, tag.attrs = "span", {}
                if not text and tag.parent:
                    tag.unwrap()
    content.smooth()  # the spaces on both sides of what was removed become one
    for tag in reversed(content.find_all()):  # inner tags first
        font = _style(tag, "font-family") or str(tag.get("face", ""))
        if font and tag.string and (shown := decode_symbol_font(tag.string, font.partition(",")[0])) != tag.string:
            tag.string = shown
        if (position := _position(tag, unread)) != "normal":
            tag.string = superscript_or_subscript(tag.get_text(), position)
    return unread


def _style(tag: Tag, name: str) -> str:
    declarations = (declaration.partition(":") for declaration in str(tag.get("style", "")).lower().split(";"))
    values = [value for key, _, value in declarations if key.strip() in (name, f"{name}-line", f"{name}-type")]
    return values[-1].partition("!")[0].strip() if values else ""


def _is_struck(tag: Tag) -> bool:
    if tag.name in ("s", "strike", "del") or _STRUCK_CLASSES.intersection(tag.get_attribute_list("class")):
        return True
    return "line-through" in _style(tag, "text-decoration")


def _position(tag: Tag, unread: set[str]) -> Position:
    """Tell whether a tag's text is raised or lowered, by its name, its classes or its style."""
    if tag.name in ("sup", "sub"):
        return "superscript" if tag.name == "sup" else "subscript"
    if tag.name not in _INLINE or not tag.attrs or tag.find(["sup", "sub"]):
        return "normal"
    alignment, classes = _style(tag, "vertical-align"), tag.get_attribute_list("class")
    if alignment in ("super", "sub") or {"align-super", "align-sub"}.intersection(classes):
        return "superscript" if alignment == "super" or "align-super" in classes else "subscript"
    if not tag.has_attr("style") or not 0 < len(tag.get_text().strip()) <= _LONGEST_MARK:
        return "normal"
    is_resized = tag.name == "small" or bool(_style(tag, "font-size"))
    if is_resized and alignment in ("top", "text-top") and _touches_text(tag):
        return "superscript"
    shifts = _shifts(tag)
    if any("var(" in length or "calc(" in length for length, _ in shifts) and _touches_text(tag):
        unread.add("text that a computed style moves")
    rise = sum(direction * _in_ems(length) for length, direction in shifts)
    if abs(rise) < (0.1 if is_resized else 0.18):  # a nudge of a pixel or two only lines text up
        return "normal"
    return "superscript" if rise > 0 else "subscript"


def _touches_text(tag: Tag) -> bool:
    """Return whether a tag follows other text with no space between."""
    return bool(tag.previous_sibling and tag.previous_sibling.get_text()[-1:].strip())


def _shifts(tag: Tag) -> list[tuple[str, int]]:
    """List the lengths by which a style moves text, each with 1 if it counts upwards and -1 if downwards."""
    shifts = [(_style(tag, "vertical-align"), 1), ("".join(_style(tag, "translate").split()[1:2]), -1)]
    if _style(tag, "position") == "relative":
        top = _style(tag, "top")
        shifts.append((top, -1) if top not in ("", "auto") else (_style(tag, "bottom"), 1))
    transform = _style(tag, "transform")
    moves = ["".join(move) for move in _MOVED_DOWN.findall(transform)]
    return shifts + [(move, -1) for move in ([transform] if re.search(r"(var|calc)\(", transform) else moves)]


def _in_ems(length: str) -> float:
    found = _LENGTH.fullmatch(length.strip())
    return float(found[1]) * _EMS.get(found[2] or "px", 1) if found else 0


def _control(tag: Tag) -> str | None:
    """Return what a form control shows, or None for any other tag."""
    if tag.get("role") in ("checkbox", "radio", "switch") and tag.has_attr("aria-checked"):
        return f"{TICKED if tag['aria-checked'] == 'true' else UNTICKED} {tag.get_text()}"
    if tag.name == "select":
        chosen = tag.select("option[selected]") or ([] if tag.has_attr("multiple") else tag.select("option", limit=1))
        return f" {', '.join(option.get_text().strip() for option in chosen)} "
    if tag.name != "input":
        return None
    kind = str(tag.get("type", "")).lower()
    if kind in ("checkbox", "radio"):
        return f" {TICKED if tag.has_attr('checked') else UNTICKED} "
    return "" if kind in ("hidden", "password", "submit", "reset", "button", "image") else f" {tag.get('value', '')} "


def _graphic(tag: Tag, unread: set[str]) -> str | None:
    """Return the text that replaces a picture or an icon, or None for any other tag."""
    if tag.name in _EMBEDDED:
        unread.add("an embedded object")
        return ""
    is_icon = tag.name in ("i", "span") and not tag.contents and tag.has_attr("class")
    if tag.name not in ("img", "svg") and not is_icon:
        return None
    if words := tag.get("alt") or tag.get("aria-label") or (tag.title and tag.title.get_text()):
        return str(words)
    if icon := _ICON.search(" ".join(tag.get_attribute_list("class"))):
        return "✓" if icon[1] else "✗"
    cell = tag.find_parent(["td", "th"])
    fills_cell = cell is not None and not cell.get_text().strip()
    if fills_cell or (tag.name == "img" and not tag.has_attr("alt")) or tag.find("text"):
        unread.add("a picture")
    return ""


def _label_items(ordered: Tag) -> None:
    items, step = ordered.find_all("li", recursive=False), -1 if ordered.has_attr("reversed") else 1
    number = _whole_number(ordered, "start", len(items) if step < 0 else 1)
    for item in items:
        number = _whole_number(item, "value", number)
        form = _LIST_TYPES.get(str(item.get("type") or ordered.get("type")), "decimal")
        if style := _LIST_STYLE.search(_style(item, "list-style") or _style(ordered, "list-style")):
            form = style[1] + ("Roman" if style[2] == "roman" else "Letter")
        item[LABEL] = f"{format_list_number(number, form)}."
        number += step


def _whole_number(tag: Tag, name: str, default: int) -> int:
    given = str(tag.get(name, "")).strip()
    return int(given) if re.fullmatch(r"-?[0-9]{1,9}", given) else default
