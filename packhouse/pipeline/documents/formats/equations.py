"""Converts Office and MathML equations to one line of text: (a+b)/2, x², √(x)."""

import re
from typing import Any

from packhouse.pipeline.documents.formats.symbols import superscript_or_subscript

OFFICE_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
Element = Any


def from_office(element: Element) -> str:
    """Convert an Office Math element, given as an lxml element."""
    kind = str(element.tag).rpartition("}")[2]
    if kind == "t":
        return element.text or ""
    if kind in ("del", "moveFrom") or kind.endswith("Pr"):
        return ""

    def parts(name: str) -> list[str]:
        return [from_office(child) for child in element.findall(OFFICE_MATH + name)]

    def part(name: str) -> str:
        return "".join(parts(name))

    def setting(name: str, default: str) -> str:
        found = element.find(f"{OFFICE_MATH}{kind}Pr/{OFFICE_MATH}{name}")
        return default if found is None else str(found.get(OFFICE_MATH + "val", ""))

    match kind:
        case "f" if setting("type", "bar") == "noBar":
            return f"{part('num')}; {part('den')}"
        case "f":
            return _fraction(part("num"), part("den"))
        case "sSup" | "sSub" | "sSubSup":
            return _scripts(_grouped(part("e")), part("sub"), part("sup"))
        case "sPre":
            return _scripts(" ", part("sub"), part("sup")) + part("e")
        case "limLow":
            return _scripts(part("e"), part("lim"), "")
        case "limUpp":
            return _scripts(part("e"), "", part("lim"))
        case "rad":
            return _root(part("e"), part("deg"))
        case "nary":
            return f"{_scripts(setting('chr', '∫'), part('sub'), part('sup'))} {_grouped(part('e'))}"
        case "d":
            return setting("begChr", "(") + setting("sepChr", "|").join(parts("e")) + setting("endChr", ")")
        case "func":
            return f"{part('fName')} {_grouped(part('e'))}"
        case "acc":
            return _grouped(part("e")) + setting("chr", "\u0302")
        case "bar":
            return _grouped(part("e")) + ("\u0305" if setting("pos", "bot") == "top" else "\u0332")
        case "eqArr":
            return "; ".join(parts("e"))
        case "m":
            return "; ".join(parts("mr"))
        case "mr":
            return ", ".join(parts("e"))
    return "".join(map(from_office, element))


def from_mathml(tag: Element) -> str:
    """Convert a MathML element, given as a Beautiful Soup tag."""
    if tag.name in ("annotation", "annotation-xml", "mphantom"):
        return ""
    parts = [from_mathml(child) for child in tag.find_all(recursive=False)]
    match tag.name, parts:
        case _, []:
            return str(tag.get_text())
        case "mfrac", [above, below]:
            return _fraction(above, below)
        case "msup" | "mover", [base, above]:
            return _scripts(_grouped(base), "", above)
        case "msub" | "munder", [base, below]:
            return _scripts(_grouped(base), below, "")
        case "msubsup" | "munderover", [base, below, above]:
            return _scripts(_grouped(base), below, above)
        case "mroot", [base, degree]:
            return _root(base, degree)
        case "msqrt", _:
            return _root("".join(parts), "")
        case "mfenced", _:
            return f"{tag.get('open', '(')}{', '.join(parts)}{tag.get('close', ')')}"
    return {"mtable": "; ", "mtr": ", "}.get(tag.name, "").join(parts)


def _grouped(term: str) -> str:
    return term if re.fullmatch(r".?|[\d.]+|[^\W\d]+|\([^()]*\)", term) else f"({term})"


def _fraction(numerator: str, denominator: str) -> str:
    """Write a fraction in brackets, since one and a half would otherwise read as 11/2."""
    return f"({_grouped(numerator)}/{_grouped(denominator)})"


def _scripts(base: str, below: str, above: str) -> str:
    return base + superscript_or_subscript(below, "subscript") + superscript_or_subscript(above, "superscript")


def _root(base: str, degree: str) -> str:
    return f"({base})^(1/{_grouped(degree)})" if degree else f"√({base})"
