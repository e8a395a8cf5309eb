"""Measures how much each layer of summaries shortens the one below, in tokens as a pack serves them.

    python -m benchmarks.summaries tokenizer.json FOLDER...

It splits and renders each folder's Markdown files as a build does, with no build.
"""

import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click
import pyarrow as pa
import pyarrow.parquet as pq

from packhouse.config import Workspace
from packhouse.core.times import FOREVER
from packhouse.pipeline.compile import passages
from packhouse.pipeline.documents import collect, split
from packhouse.questions.overview import main_sections, overview
from packhouse.release.fragments import Fragment, decode_fragment
from packhouse.release.token_counter import TokenCounter

LAYERS = "passages", "paragraph summaries", "section summaries", "overviews"


def rendered(folder: Path, count: TokenCounter) -> tuple[list[str], list[Fragment]]:
    """Return the document of each passage, and the fragments of the passages followed by those of the summaries."""
    with tempfile.TemporaryDirectory() as root:
        config = f"access: {{default: everyone}}\ndocuments:\n  docs: {{path: '{folder}', exclude: [SOURCE.md]}}\n"
        Path(root, "packhouse.yml").write_text(config)
        workspace = Workspace.open(Path(root))
        rows = pq.read_table(collect(workspace, {}).file).drop_columns("effective_from").to_pylist()
        in_force = {"effective_from": None, "valid_from": 1, "valid_to": FOREVER, "rule": 0}
        table = split(workspace, pa.Table.from_pylist([row | in_force for row in rows]), count)
    job: Any = SimpleNamespace(count=count)
    return table["document_id"].to_pylist(), list(map(decode_fragment, passages.render(job, table, 0)))


def measure(document: str, own: list[Fragment], stored: list[Fragment], count: TokenCounter) -> dict[str, int]:
    """Count the tokens of each layer. A passage with no summary in a layer counts there in full."""
    paragraphs, sections = [], {}
    for form in own:
        has_summary = form.shorter >= 0 and stored[form.shorter].id.endswith("!summary")
        paragraphs.append(stored[form.shorter] if has_summary else form)
        top = stored[paragraphs[-1].shorter] if paragraphs[-1].shorter >= 0 else paragraphs[-1]
        sections[top.id] = top
    names = overview(document, own, count)
    assert names is not None
    layers = own, paragraphs, sections.values(), [names]
    sizes = {name: sum(one.tokens for one in layer) for name, layer in zip(LAYERS, layers, strict=True)}
    return sizes | {
        "documents": 1,
        "with every main section named": "For the next names" not in names.text,
        "with sections within a third of passages": 3 * sizes["section summaries"] <= sizes["passages"],
        "with the overview within a third of sections": 3 * names.tokens <= sizes["section summaries"],
        "main sections": len(main_sections(own)),
    }


@click.command()
@click.argument("tokenizer", type=Path)
@click.argument("folders", type=Path, nargs=-1, required=True)
@click.option("--each", is_flag=True, help="Also print each document's layers.")
def main(tokenizer: Path, folders: tuple[Path, ...], each: bool) -> None:
    count = TokenCounter(tokenizer)
    for folder in folders:
        documents, stored = rendered(folder.resolve(), count)
        totals, largest = Counter[str](), 0
        for document in dict.fromkeys(documents):
            own = [one for name, one in zip(documents, stored, strict=False) if name == document]
            if len(own) == 1:  # it is served as it is, or as its paragraph summary
                totals["left out, with one passage"] += 1
                continue
            totals.update(sizes := measure(document, own, stored, count))
            largest = max(largest, sizes["overviews"])
            if each:
                click.echo(f"{document}: {[sizes[name] for name in LAYERS]}")
        click.echo(f"{folder.name}: {dict(totals)}, largest overview: {largest}")


if __name__ == "__main__":
    main()
