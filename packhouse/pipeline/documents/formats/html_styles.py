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
_MEANINGFUL_STYLE = re.compile(r"line-through|vertical-align\s*:\s*(?:super|sub)|list-style", re.IGNORECASE)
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
        if (position := _position(tag)) != "normal":
            tag.string = superscript_or_subscript(tag.get_text(), position)
    return unread


def _style(tag: Tag, name: str) -> str:
    declarations = (declaration.partition(":") for declaration in str(tag.get("style", "")).lower().split(";"))
    values = [value.strip() for key, _, value in declarations if key.strip() in (name, f"{name}-line", f"{name}-type")]
    return values[-1] if values else ""


def _is_struck(tag: Tag) -> bool:
    if tag.name in ("s", "strike", "del") or _STRUCK_CLASSES.intersection(tag.get_attribute_list("class")):
        return True
    return "line-through" in _style(tag, "text-decoration")


def _position(tag: Tag) -> Position:
    alignment = _style(tag, "vertical-align") if tag.name in ("span", "a", "font", "small") else ""
    if tag.name == "sup" or alignment == "super":
        return "superscript"
    return "subscript" if "sub" in (tag.name, alignment) else "normal"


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
