"""The compile stage: turn the marts into a release's arrays of fragments, links and audiences, and its search index."""

import gc
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from packhouse.core import name_matching
from packhouse.core.times import FOREVER
from packhouse.pipeline.compile import (
    access,
    cause_rates,
    entities,
    evidence,
    glossary_terms,
    lexicon,
    links,
    passages,
    query_tables,
    row_copies,
)
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.embed import searchable_text, write_index
from packhouse.reader.search import SearchIndex
from packhouse.release import mapped_arrays
from packhouse.release.audiences import EVERYBODY, NOBODY
from packhouse.release.graph import ITEM, Rows


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """Turn off the cycle collector.

    Compiling makes millions of objects and no cycles, and it took a third of the time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def compile_release(job: CompileJob, weights: pa.Table) -> str | None:
    """Write everything but the manifest. Return the name of the query encoder that the release needs."""
    # What holds the GIL goes to `python`, and DuckDB and Arrow go on beside it. One thread at a time numbers audiences.
    with _no_cycle_collection(), ThreadPoolExecutor(2) as python:
        first_passage = entities.number_entities(job)
        rendering = python.submit(entities.render, job, entities.versions(job))
        access.add_link_audiences(job)
        row_rules = python.submit(access.row_audiences, job, access.access_inputs(job), first_passage)
        timelines = python.submit(links.timeline_links, job, links.timeline_steps(job))
        relations = links.relation_links(job)
        entities.save_ids_and_histories(job)
        query_tables.save(job)
        rules = access.entity_audiences(job, row_rules.result())

        texts = glossary_terms.add(job, passages.read(job))
        encoder, rows = _index(job, texts), _passage_rows(job, texts, first_passage)
        _create_name_tables(job, versions := rendering.result())
        words = [name_matching.tokens(text) for text in texts["text"].to_pylist()]
        parts = [timelines.result(), relations, *evidence.mention_links(job, texts, rows, words)]
        parts.append(
            evidence.configured_links(
                job, texts, rows, SearchIndex(job.release / "search", job.workspace.state.encoders)
            )
        )
        cause_rates.save(job, weights)

        saving = python.submit(job.audiences.save, job.release / "audiences")
        lexicon.save(job, texts, words)
        links.save(job, parts, first_passage + len(texts))
        _save_nodes(job, versions, texts, rows, rules)
        _save_erasure_hashes(job, texts)
        row_copies.save(job, texts, first_passage)
        saving.result()
    return encoder


def _index(job: CompileJob, texts: pa.Table) -> str | None:
    built = write_index(job.workspace, texts, job.release / "search")
    job.embedded_texts += map(searchable_text, *(texts[name].to_pylist() for name in ("title", "headings", "text")))
    job.counts |= {"passages": int((texts["valid_to"].to_numpy() == FOREVER).sum()), "embedded": built.embedded}
    return built.encoder


def _passage_rows(job: CompileJob, texts: pa.Table, first: int) -> Rows:
    """Make a link row for each passage. Nobody may follow a link into an archive."""
    archived = pc.is_in(texts["collection"], pa.array(job.plan.archives, pa.string())).to_numpy(zero_copy_only=False)
    guards = np.where(archived, NOBODY, EVERYBODY)
    return np.column_stack([first + np.arange(len(texts)), guards, links.to_matrix(texts, ["valid_from", "valid_to"])])


def _save_nodes(
    job: CompileJob, versions: pa.Table, texts: pa.Table, rows: Rows, rules: Sequence[access.Rules]
) -> None:
    """Save the entities' versions and then the passages, under one numbering."""
    folder, nodes = job.folder, len(rules[0]) + len(texts)
    mapped_arrays.save(folder, "passages", rows, np.int64)
    for name, own in zip(("rules", "present_rules"), rules, strict=True):
        mapped_arrays.save_concatenated(folder, name, [own, texts["rule"]], np.int32)
    # A passage's row says when it is in force. Its one version is there to be read at any time.
    for file, name, always in (("born", "valid_from", -FOREVER), ("died", "valid_to", FOREVER)):
        mapped_arrays.save_concatenated(folder, file, [versions[name], np.full(len(texts), always)], np.int64)
    mapped_arrays.save_offsets(folder, "first_versions", np.concatenate([versions["node"], rows[:, ITEM]]), nodes)
    prose = pa.array(passages.render(job, texts, len(versions)), pa.large_binary())
    mapped_arrays.save_strings(folder, "fragments", pa.chunked_array([*versions["fragment"].chunks, prose]))


def _create_name_tables(job: CompileJob, versions: pa.Table) -> None:
    """Create the tables `names` and `topics` from each entity's last version."""
    job.warehouse.register(
        "rendered", versions.select(["node", "valid_from", "valid_to", "names", "name_entries", "topics"])
    )
    job.warehouse.execute("""
        create temp view last_rendered as
        select rendered.*, type from rendered inner join latest using (node, valid_from);
        create temp table names as
        select node, type, unnest(string_split(decode(names), chr(10))) as name from last_rendered where names != '';
        create temp view topics as select node, topics from last_rendered;
    """)


def _save_erasure_hashes(job: CompileJob, texts: pa.Table) -> None:
    """Save the start of each node's keyed hash, by which a reader finds the nodes of an erasure."""
    job.warehouse.register("owners", pa.table({"id": texts["document_id"], "place": np.arange(len(texts))}))
    table = job.table("""
        select ('0x' || left(inputs.seal(id), 15))::bigint as seal
        from (select id, 0 as part, node as place from numbered union all select id, 1, place from owners)
        order by part, place
    """)
    mapped_arrays.save(job.folder, "seals", table["seal"].to_numpy(), np.int64)
