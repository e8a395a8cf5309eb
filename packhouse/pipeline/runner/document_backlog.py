"""Splitting, summarising and embedding documents ahead of the build, which meanwhile goes on without them."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from packhouse.config import Workspace
from packhouse.config.schema import Config
from packhouse.config.search import Embedding
from packhouse.core import times
from packhouse.core.files import digest, file_digest, write_atomically
from packhouse.core.sql_quoting import parquet
from packhouse.pipeline import publish
from packhouse.pipeline.runner.inputs import delete_landed_inputs, read_inputs
from packhouse.reader.journal.journal import Journal
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer

if TYPE_CHECKING:
    import pyarrow as pa

CONTENT_HASH_SQL = "md5(json_array({0}.title, {0}.text))"
"""A SQL expression that hashes everything on which a document's summaries and vectors depend."""
_COLUMNS = "id, collection, document, edition, title, text"


def needs_model(config: Config) -> bool:
    """Return whether the documents need an embedding model or a summary endpoint."""
    return bool(config.documents) and bool(config.embedding.model or config.summaries.url)


def with_embedding(workspace: Workspace, setting: str) -> Workspace:
    """Return the workspace with another `embedding` setting, given as a pointer or a manifest stores it."""
    embedding = Embedding.model_validate_json(setting) if setting else workspace.config.embedding
    return Workspace(workspace.root, workspace.config.model_copy(update={"embedding": embedding}))


def with_ready_model(workspace: Workspace, pointer: Pointer | None) -> Workspace:
    """Return the workspace with the old embedding model, until `prepare_documents` has embedded
    everything with the new.
    """
    waits = pointer and needs_model(workspace.config) and not prepared_file(workspace).exists()
    return with_embedding(workspace, pointer.embedding) if pointer and waits else workspace


def prepared_file(workspace: Workspace) -> Path:
    """Return the path of the file that lists the content hash of each document that is ready to publish."""
    return workspace.state.cache / f"prepared-{digest(workspace.config.embedding.model_dump_json())}.txt"


def prepared_documents(workspace: Workspace) -> list[str]:
    """Return the content hashes of the documents that are already split, summarised and embedded."""
    file = prepared_file(workspace)
    return file.read_text().split() if file.exists() else []


def prepared_digest(workspace: Workspace) -> str:
    """Return a hash of the list of prepared documents."""
    return file_digest(file) if (file := prepared_file(workspace)).exists() else ""


def prepare_documents(workspace: Workspace) -> bool:
    """Split, summarise and embed the documents, and return whether they changed.

    Only reading them takes the build lock.
    """
    from packhouse.pipeline.compile import tokenizer
    from packhouse.pipeline.documents import split
    from packhouse.pipeline.embed import embed, prune_vectors, searchable_text
    from packhouse.pipeline.embed.model import EmbeddingModel
    from packhouse.pipeline.embed.onnx_export import ensure_export
    from packhouse.release.token_counter import load_token_counter

    def texts(passages: "pa.Table", keyed_hashes: set[str]) -> list[str]:
        rows = passages.select(["document_id", "title", "headings", "text"]).to_pylist()
        kept = (row for row in rows if journal.keyed_hash(row["document_id"]) not in keyed_hashes)
        return [searchable_text(row["title"], row["headings"], row["text"]) for row in kept]

    with publish.publishing_lock(workspace.state):
        journal, before = Journal(workspace.state), prepared_documents(workspace)
        erased = set(journal.erasures())
        try:
            documents = read_inputs(workspace, reuse_tables=True).documents
            if documents.digest in before:
                return False
            versions = _versions(workspace, documents.file, journal, with_history=not before)
        finally:
            if erased:
                delete_landed_inputs(workspace)
        count = load_token_counter(tokenizer.ensure_tokenizer(workspace))
    try:
        passages = split(workspace, versions, count)
        embed(workspace, texts(passages, erased))
        if not before and (model := EmbeddingModel.of(workspace)):
            with TemporaryDirectory() as folder:  # the export stays in the user's cache
                ensure_export(model, Path(folder) / "encoder")
    finally:
        if erased_now := set(journal.erasures()):
            with publish.publishing_lock(workspace.state):
                delete_landed_inputs(workspace)
    if erased_now != erased:  # an erasure cleared the caches while this was filling them
        prune_vectors(workspace, texts(passages, erased_now))
    write_atomically(
        prepared_file(workspace), "\n".join([documents.digest, *sorted(set(versions["wording"].to_pylist()))])
    )
    return True


def _versions(workspace: Workspace, file: str, journal: Journal, *, with_history: bool) -> "pa.Table":
    """Return the versions of the documents that are not erased. A new model must also embed those in history."""
    import duckdb
    import pyarrow as pa

    from packhouse.pipeline.model.warehouse import open_history

    pointer = stored.read_pointer(workspace.state) if with_history else None
    earlier = f"union select document_id as {_COLUMNS} from document_versions" if pointer else ""
    # Each edition stands alone, so that those which are no longer in force are ready too.
    query = f"""
        select *, {CONTENT_HASH_SQL.format("arrived")} as wording, 0 as rule,
            row_number() over (partition by id order by edition) as effective_from,
            0::bigint as valid_from, {times.FOREVER} as valid_to
        from (select columns(*)::varchar from (select {_COLUMNS} from {parquet(file)} {earlier})) as arrived
    """
    with open_history(workspace.state.history / pointer.history) if pointer else duckdb.connect() as connection:
        found, erased = connection.sql(query).to_arrow_table(), set(journal.erasures())
    return found.filter(pa.array([journal.keyed_hash(name) not in erased for name in found["id"].to_pylist()], "bool"))
