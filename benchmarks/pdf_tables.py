"""How many table rows of a PDF keep their cells, judged by the HTML edition of the same document.

    python -m benchmarks.pdf_tables manual.pdf chapter1.html chapter2.html ...

A row counts if one Markdown row has the same letters and digits in each cell, empty cells included.
"""

import re
import time
import unicodedata
from pathlib import Path

import click
import pypdfium2 as pdfium
from bs4 import BeautifulSoup

from packhouse.pipeline.documents.formats import pdf

DATA_TABLES = "div.table-contents table, div.informaltable table, table.docutils, body > table:not([class])"
"""As DocBook, Sphinx and Texinfo write them. Their navigation bars and notes are tables too."""


def letters(cell: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell)).lower()


@click.command()
@click.argument("document", type=Path)
@click.argument("pages", type=Path, nargs=-1, required=True)
@click.option("--tables", default=DATA_TABLES, help="A CSS selector for the tables that hold data.")
def main(document: Path, pages: tuple[Path, ...], tables: str) -> None:
    rows = [
        tuple(letters(cell.get_text()) for cell in row.select("td, th"))
        for page in pages
        for table in BeautifulSoup(page.read_bytes(), "lxml").select(tables)
        for row in table.select("tr")
    ]
    rows = [row for row in rows if sum(map(bool, row)) > 1]
    start = time.process_time()
    lines = pdf.to_markdown(document).text.split("\n")
    seconds = (time.process_time() - start) / len(pdfium.PdfDocument(document))
    found = {tuple(map(letters, re.split(r"(?<!\\)\|", line)[1:-1])) for line in lines if line.startswith("|")}
    kept = sum(row in found for row in rows)
    click.echo(f"{document.name}: {kept} of {len(rows)} rows keep their cells, at {seconds:.3f} CPU seconds a page")


if __name__ == "__main__":
    main()
