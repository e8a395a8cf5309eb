"""Converts symbol fonts, superscripts, subscripts and bullets to plain characters."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Literal

Position = Literal["normal", "superscript", "subscript"]
UNREADABLE = "\ufffd"
"""Stands for a character that could not be read. The build names every document that has one."""
TICKED, UNTICKED = "☑", "☐"

_SUPERSCRIPTS = str.maketrans("0123456789+-−=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ")
_SUBSCRIPTS = str.maketrans("0123456789+-−=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
_CLEAR_AS_TYPED = re.compile(r"st|nd|rd|th|[*†‡§®™©°′″.,]*|\[.*\]")


def _starting_at(code: int, characters: str) -> dict[int, str]:
    return dict(enumerate(characters, code))


_FONTS = {
    "symbol": _starting_at(0x20, " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾")
    | _starting_at(0x61, "αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼")
    | _starting_at(0xA0, "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑"),
    "wingdings": {0x20: " ", 0x28: "☎", 0x2A: "✉", 0x76: "❖", 0x78: "☒", 0x9F: "•", 0xAB: "★", 0xD8: "➢"}
    | _starting_at(0x4A, "☺😐☹")
    | _starting_at(0x6C, "●○■☐☐☐☐⬧⧫◆")
    | _starting_at(0xA7, "▪☐")
    | _starting_at(0xDF, "←→↑↓")
    | _starting_at(0xE7, "←→↑↓")
    | _starting_at(0xEF, "⇦⇨⇧⇩")
    | _starting_at(0xFB, "✗✓☒☑"),
    "wingdings2": {0x20: " ", 0x2A: "☐", 0xA3: "☐"} | _starting_at(0x4F, "✗✓☒☑☒☒"),
    "wingdings3": {0x20: " "},
    "webdings": {0x20: " ", 0x61: "✓", 0x63: "☐", 0x72: "✗"},
}


def decode_symbol_font(text: str, font: str) -> str:
    """Return the characters that `text` shows in a font. In Symbol, both `m` and the private code U+F06D show μ."""
    table = _FONTS.get(re.sub(r"^\w{6}\+|-regular$|mt$|[ '\"]", "", font.lower()))
    if table is None:
        return text
    return re.sub("[\x20-\xff\uf020-\uf0ff]", lambda code: table.get(ord(code[0]) & 0xFF, UNREADABLE), text)


def superscript_or_subscript(text: str, position: Position) -> str:
    """Write a superscript or subscript so that it cannot merge with the text beside it: 10⁵, H₂O, or x^(a+b)."""
    core = text.strip()
    if position == "normal" or _CLEAR_AS_TYPED.fullmatch(core):
        return text
    table, sign = (_SUPERSCRIPTS, "^") if position == "superscript" else (_SUBSCRIPTS, "_")
    fits = all(ord(character) in table for character in core)
    return text.replace(core, core.translate(table) if fits else f"{sign}({core})")


def join_runs(runs: Iterable[tuple[str, Position]]) -> str:
    """Join neighbouring runs of text. One exponent may be stored as several runs."""
    groups = groupby((run for run in runs if run[0]), key=lambda run: run[1])
    return "".join(superscript_or_subscript("".join(text for text, _ in group), position) for position, group in groups)


def bullet(sign: str) -> str:
    """Return a list item's marker. A tick, a cross or a box is kept, since it has a meaning."""
    return f"- {sign}" if sign in set("✓✔✗✘☐☑☒") else "-"
