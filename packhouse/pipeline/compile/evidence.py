"""Link entities to passages: those that mention them, and those that their type's `evidence` names."""

import logging
from collections import defaultdict
from fnmatch import filter as matching

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from packhouse.core import name_matching
from packhouse.core.templates import placeholders
from packhouse.core.times import FOREVER
from packhouse.errors import DataError
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.compile.links import Links
from packhouse.pipeline.embed import embed
from packhouse.pipeline.model.warehouse import create_table
from packhouse.questions.names.ordinary_words import is_used_as_word
from packhouse.reader.search import SearchIndex
from packhouse.release import canary_groups
from packhouse.release.audiences import EVERYBODY
from packhouse.release.graph import ITEM, VALID_FROM, VALID_TO

log = logging.getLogger(__name__)
MAX_QUERIES = 20_000
_MAX_HITS = 1000
Places = NDArray[np.int64]


def mention_links(job: CompileJob, passages: pa.Table, rows: NDArray[np.int64], texts: list[list[str]]) -> list[Links]:
    """Link entities and the passages that mention them, in both directions.

    `rows` has each passage's link row, and `texts` its tokens. Entities with the same names share a group of links.
    """
    job.warehouse.register(
        "vocabulary", pa.table({"word": pa.array(list({w for text in texts for w in text}), pa.string())})
    )
    candidates = job.table("select distinct name, type from names where split_part(name, ' ', 1) in (from vocabulary)")
    types = defaultdict(list)
    for name, type_name in zip(*(column.to_pylist() for column in candidates.columns), strict=True):
        types[name].append(type_name)
    known, written = name_matching.with_prefixes(types), passages["text"].to_pylist()
    found = {
        (mention.name, type_name, place)
        for place, text in enumerate(texts)
        for mention in (name_matching.find_mentions(text, known.get) if known else ())
        for type_name in types[mention.name]
        if name_matching.is_after_type_name(text, mention, type_name)
        or (name_matching.is_distinctive(mention.name) and not is_used_as_word(mention.name, written[place]))
    }
    create_table(job.warehouse, "found", "name varchar, type varchar, place bigint", list(found))
    table = job.table("""
        with by_name as (select name, type, list(place) as places from found group by name, type),
        by_node as (
            select node, type, list_sort(list(name)) as names
            from names semi join by_name using (name, type) group by all
        ),
        shared as (select type, names, list(node) as nodes from by_node group by all)
        select any_value(nodes) as nodes, list_sort(list_distinct(flatten(list(places)))) as places
        from shared, unnest(names) as own (name)
        inner join by_name on by_name.name = own.name and by_name.type = shared.type
        group by shared.type, names order by shared.type, names
    """)
    updated_at = passages["updated_at"].to_numpy()
    link_type = job.plan.link_type_id("evidence", "REFERENCES", outward=False)
    newest_first = [sorted(places, key=lambda place: -updated_at[place]) for places in table["places"].to_pylist()]
    pairs = [*_own_passages(job, passages), *zip(map(sorted, table["nodes"].to_pylist()), newest_first, strict=True)]
    entities = np.tile(np.array([0, EVERYBODY, -FOREVER, FOREVER]), (sum(len(nodes) for nodes, _ in pairs), 1))
    entities[:, ITEM] = [node for nodes, _ in pairs for node in nodes]
    stops, outward = (
        np.cumsum([len(nodes) for nodes, _ in pairs]).tolist(),
        job.plan.link_type_id("evidence", "REFERENCES"),
    )
    mentioning = [
        (rows[places, ITEM].tolist(), outward, list(range(stop - len(nodes), stop)))
        for (nodes, places), stop in zip(pairs, stops, strict=True)
    ]
    return [
        links_from_groups([(nodes, link_type, places) for nodes, places in pairs], rows),
        links_from_groups(mentioning, entities),
    ]


def _own_passages(job: CompileJob, passages: pa.Table) -> list[tuple[list[int], list[int]]]:
    """Pair each entity with the passages of the documents that have its key, in collections that are `about` it."""
    about = [(f"doc:{name}/", f"{one.about}:") for name, one in job.workspace.config.documents.items() if one.about]
    if not about:
        return []
    create_table(job.warehouse, "about", "documents varchar, entities varchar", about)
    places = passages.select(["document_id"]).append_column("place", pa.array(np.arange(len(passages))))
    job.warehouse.register("document_places", places)
    table = job.table("""
        with named as (
            select entities || document_id[length(documents) + 1:] as id, place
            from document_places inner join about on starts_with(document_id, documents)
        )
        select [node] as nodes, list(place order by place) as places
        from named inner join numbered using (id) group by node order by node
    """)
    return list(zip(table["nodes"].to_pylist(), table["places"].to_pylist(), strict=True))


def configured_links(job: CompileJob, passages: pa.Table, rows: NDArray[np.int64], index: SearchIndex) -> Links:
    table = job.table(
        "select decode(topics) as topics, list(node) as nodes from topics where topics != '' group by all order by 1"
    )
    topics = [msgspec.json.decode(text) for text in table["topics"].to_pylist()]
    queries = sorted({query for _, own in topics for query in own})
    if len(queries) > MAX_QUERIES:
        raise DataError(
            f"The `evidence.queries` of the entity types come to {len(queries):,} different searches, and the limit is "
            f"{MAX_QUERIES:,}. Use columns with fewer values: passages that name an entity are linked without a query."
        )
    documents = _Documents(passages)
    _warn_of_absent_documents(job, documents)
    asked = defaultdict(list)
    for number, (_, own) in enumerate(topics):
        for query in own:
            asked[query].append(number)
    hits: dict[int, list[tuple[int, float, int]]] = defaultdict(list)
    if len(passages):
        rules, sides = _without_groups(job, passages["rule"].to_numpy())
        job.embedded_texts += queries
        vectors = embed(job.workspace, queries, queries=True).vectors
        for query, scores in zip(queries, index.relevance(queries, vectors), strict=True):
            for number in asked[query]:
                patterns = topics[number][0]
                places = documents.places(patterns) if patterns else np.arange(len(passages))
                places, best, most = places[scores[places] > 0], dict[int, int](), job.plan.passages
                for side in sides:  # what only the canary's callers need comes last for the others
                    found = _best(places[side[places]], scores, rules, rows, most)
                    best = {p: rank + most * int(side is not sides[0] and sides[0][p]) for p, rank in found} | best
                hits[number] += [(rank, -float(scores[place]), place) for place, rank in best.items()]
    plain, searched = (
        job.plan.link_type_id("evidence", "EVIDENCED_BY", searched=searched) for searched in (False, True)
    )
    groups = []
    for number, (nodes, (patterns, own)) in enumerate(zip(table["nodes"].to_pylist(), topics, strict=True)):
        if own:
            groups.append((nodes, searched, list(dict.fromkeys(place for _, _, place in sorted(hits[number])))))
        else:
            groups.append((nodes, plain, documents.places(patterns).tolist()))
    return links_from_groups(groups, rows)


def _without_groups(job: CompileJob, rules: NDArray[np.int32]) -> tuple[NDArray[np.int32], list[NDArray[np.bool_]]]:
    """Return each passage's audience as if no canary ran, and each group's passages, so that each is ranked alone."""
    numbers, places = np.unique(rules, return_inverse=True)
    own = [job.audiences.audiences[number] for number in numbers]
    plain = np.array([job.audiences.number(canary_groups.without_group(audience)) for audience in own], np.int32)[
        places
    ]
    sides = [
        ~np.array([canary_groups.is_limited_to_group(audience, other) for audience in own])[places]
        for other in (canary_groups.CANARY, canary_groups.CONTROL)
    ]
    return plain, sides[:1] if np.array_equal(plain, rules) else sides


def _best(
    places: Places, scores: NDArray[np.float32], rules: NDArray[np.int32], rows: NDArray[np.int64], most: int
) -> list[tuple[int, int]]:
    """Rank the best passages of each audience and period separately, so that hidden ones displace none."""
    kept: dict[int, list[int]] = defaultdict(list)
    result = []
    for place in places[np.lexsort((places, -scores[places]))].tolist():
        better = kept[rules[place]]
        rank = sum(
            rows[other, VALID_FROM] <= rows[place, VALID_FROM] and rows[place, VALID_TO] <= rows[other, VALID_TO]
            for other in better
        )
        if rank < most and len(better) < _MAX_HITS:
            better.append(place)
            result.append((place, int(rank)))
    return result


def links_from_groups(groups: list[tuple[list[int], int, list[int]]], rows: NDArray[np.int64]) -> Links:
    """Build links from tuples of nodes, a link type and the indexes of their passages in rank order."""
    groups = [group for group in groups if group[2]]
    stops = np.cumsum([0, *(len(places) for _, _, places in groups)])
    spans = np.array([(link_type, *stops[n : n + 2]) for n, (_, link_type, _) in enumerate(groups)], np.int64).reshape(
        -1, 3
    )
    nodes = np.array([node for own, _, _ in groups for node in own], np.int64)
    repeated = np.repeat(spans, [len(own) for own, _, _ in groups], axis=0)
    return Links(np.column_stack([nodes, repeated]), rows[[place for _, _, places in groups for place in places]])


class _Documents:
    def __init__(self, passages: pa.Table) -> None:
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, document in enumerate(pc.utf8_slice_codeunits(passages["document_id"], len("doc:")).to_pylist()):
            self._places[document].append(place)

    def places(self, patterns: list[str]) -> Places:
        """Find the passages that match the patterns. Each is a document, a glob, a folder or a whole collection."""
        found: list[str] = []
        for pattern in patterns:
            if pattern in self._places:
                found.append(pattern)
            else:
                found += matching(self._places, pattern) or matching(self._places, f"{pattern.rstrip('/')}/*")
        return np.array([place for document in dict.fromkeys(found) for place in self._places[document]], np.int64)


def _warn_of_absent_documents(job: CompileJob, documents: _Documents) -> None:
    for plan in job.plan.types.values():
        for pattern in plan.documents:
            if not placeholders(pattern) and not len(documents.places([pattern])):
                log.warning("entities.%s.evidence.documents: no document matches %s", plan.name, pattern)
