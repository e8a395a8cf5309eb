"""Splitting, summarising and embedding documents ahead of the build, which meanwhile goes on without them."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from packhouse import publish, times
from packhouse.build.gathering import forget_inputs, gather
from packhouse.files import digest, file_digest, write
from packhouse.live.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer
from packhouse.sql import parquet
from packhouse.workspace import Workspace
from packhouse.workspace.config import Config
from packhouse.workspace.search import Embedding

if TYPE_CHECKING:
    import pyarrow as pa

WORDING = "md5(json_array({0}.title, {0}.text))"
"""SQL that names what the slow work on a document depends on."""
_COLUMNS = "id, collection, document, edition, title, text"


def is_slow(config: Config) -> bool:
    return bool(config.documents) and bool(config.embedding.model or config.summaries.url)


def with_embedding(workspace: Workspace, setting: str) -> Workspace:
    """`setting` is as a pointer or a manifest has it."""
    embedding = Embedding.model_validate_json(setting) if setting else workspace.config.embedding
    return Workspace(workspace.root, workspace.config.model_copy(update={"embedding": embedding}))


def with_ready_model(workspace: Workspace, pointer: Pointer | None) -> Workspace:
    """A new embedding model is taken up once `prepare` has embedded everything with it."""
    waits = pointer and is_slow(workspace.config) and not prepared_file(workspace).exists()
    return with_embedding(workspace, pointer.embedding) if pointer and waits else workspace


def prepared_file(workspace: Workspace) -> Path:
    """A line with the `WORDING` of each document that is ready."""
    return workspace.state.cache / f"prepared-{digest(workspace.config.embedding.model_dump_json())}.txt"


def prepared(workspace: Workspace) -> list[str]:
    file = prepared_file(workspace)
    return file.read_text().split() if file.exists() else []


def prepared_digest(workspace: Workspace) -> str:
    return file_digest(file) if (file := prepared_file(workspace)).exists() else ""


def prepare(workspace: Workspace) -> bool:
    """Gives whether the documents differ from those of the last call. Only reading them takes the turn."""
    from packhouse.compile import tokenizer
    from packhouse.documents import split
    from packhouse.embed import embed, prune_vectors, searchable_text
    from packhouse.embed.export import provide
    from packhouse.embed.model import Model
    from packhouse.packs.tokens import counter

    def texts(passages: "pa.Table", seals: set[str]) -> list[str]:
        rows = passages.select(["document_id", "title", "headings", "text"]).to_pylist()
        kept = (row for row in rows if journal.seal(row["document_id"]) not in seals)
        return [searchable_text(row["title"], row["headings"], row["text"]) for row in kept]

    with publish.turn(workspace.state):
        journal, before = Journal(workspace.state), prepared(workspace)
        erased = set(journal.erasures())
        try:
            documents = gather(workspace, reuse_tables=True).documents
            if documents.digest in before:
                return False
            versions = _versions(workspace, documents.file, journal, with_history=not before)
        finally:
            if erased:
                forget_inputs(workspace)
        count = counter(tokenizer.provide(workspace))
    try:
        passages = split(workspace, versions, count)
        embed(workspace, texts(passages, erased))
        if not before and (model := Model.of(workspace)):
            with TemporaryDirectory() as folder:  # the export stays in the user's cache
                provide(model, Path(folder) / "encoder")
    finally:
        if erased_now := set(journal.erasures()):
            with publish.turn(workspace.state):
                forget_inputs(workspace)
    if erased_now != erased:  # an erasure cleared the caches while this was filling them
        prune_vectors(workspace, texts(passages, erased_now))
    write(prepared_file(workspace), "\n".join([documents.digest, *sorted(set(versions["wording"].to_pylist()))]))
    return True


def _versions(workspace: Workspace, file: str, journal: Journal, *, with_history: bool) -> "pa.Table":
    """Of the documents that are not erased. A release also holds earlier versions, which a new model has not seen."""
    import duckdb
    import pyarrow as pa

    from packhouse.model.warehouse import history

    pointer = stored.current(workspace.state) if with_history else None
    earlier = f"union select document_id as {_COLUMNS} from document_versions" if pointer else ""
    # Each edition stands alone, so that those which are no longer in force are ready too.
    query = f"""
        select *, {WORDING.format("arrived")} as wording, 0 as rule,
            row_number() over (partition by id order by edition) as effective_from,
            0::bigint as valid_from, {times.FOREVER} as valid_to
        from (select columns(*)::varchar from (select {_COLUMNS} from {parquet(file)} {earlier})) as arrived
    """
    with history(workspace.state.history / pointer.history) if pointer else duckdb.connect() as connection:
        found, erased = connection.sql(query).to_arrow_table(), set(journal.erasures())
    return found.filter(pa.array([journal.seal(name) not in erased for name in found["id"].to_pylist()], "bool"))
