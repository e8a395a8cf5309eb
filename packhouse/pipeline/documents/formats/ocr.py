"""Reads scanned pages with RapidOCR, if the `ocr` extra is installed. Its models come in its wheel."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from statistics import median
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pypdfium2 as pdfium

    from packhouse.pipeline.documents.formats.pdf_words import Word

_LONGEST_SIDE_PIXELS = 2000
_SURE = 0.9


def is_installed() -> bool:
    """Return whether the `ocr` extra is installed."""
    return find_spec("rapidocr") is not None


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    # Doubtful text comes back too, so that it can be reported.
    return RapidOCR(params={"Global.log_level": "error", "Global.text_score": 0.0})


def lines_of(page: pdfium.PdfPage, unread: set[str]) -> list[list[Word]]:
    """Return a scanned page's lines from top to bottom. Each detected piece of text is one `Word`, all of one size."""
    from packhouse.pipeline.documents.formats.pdf_words import Word

    scale = _LONGEST_SIDE_PIXELS / max(page.get_size())
    result = _engine()(page.render(scale=scale).to_numpy())
    if not result.txts:
        return []
    boxes = result.boxes / scale
    size = round(median(float(box[:, 1].max() - box[:, 1].min()) for box in boxes) * 0.75) or 1
    words = []
    for text, score, box in zip(result.txts, result.scores, boxes, strict=True):
        if score < _SURE:
            unread.add("part of a scan")
        if text.strip() and score >= 0.5:
            baseline = float(box[:, 1].mean()) + size / 3
            words.append(Word(text.strip(), float(box[:, 0].min()), float(box[:, 0].max()), baseline, size))
    lines: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.baseline):
        if not lines or word.baseline - lines[-1][0].baseline > size / 2:
            lines.append([])
        lines[-1].append(word)
    return [sorted(line, key=lambda word: word.left) for line in lines]
