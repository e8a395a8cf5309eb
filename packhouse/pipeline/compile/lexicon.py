"""Write the lookup tables for questions: the names of entities, documents and terms, and the mentions of titles."""

import re
from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from packhouse.core import name_matching
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.compile.links import ROW, to_matrix
from packhouse.pipeline.documents import glossary
from packhouse.release import mapped_arrays
from packhouse.release.audiences import EVERYBODY
from packhouse.release.lexicon import FOLDER, TAG_BITS, CustomIntent, Term

_QUALIFIER = re.compile(r"\s*[(（][^()（）]*[)）]$")


def save(job: CompileJob, passages: pa.Table, words: list[list[str]]) -> None:
    """Write the lexicon. `words` holds the tokens of each passage's text."""
    folder = job.release / FOLDER
    ids, documents, titles, intents = (passages[n].to_pylist() for n in ("id", "document_id", "title", "intents"))
    _save_names(job, folder)
    _save_name_index(job, folder)
    numbers = {document: number for number, document in enumerate(dict.fromkeys(documents))}
    owners = [numbers[document] for document in documents]
    mapped_arrays.save_strings(folder, "documents", list(numbers))  # sorted, as the passages are
    mapped_arrays.save(folder, "owners", owners, np.int32)
    mapped_arrays.save(folder, "intents", [sum(TAG_BITS[tag] for tag in own) for own in intents], np.uint8)
    mapped_arrays.save_strings(folder, "tags", passages["tags"])
    terms = {place: title for place, title in enumerate(titles) if ids[place].startswith("term:")}
    _save_titles(folder, ["" if place in terms else title for place, title in enumerate(titles)], owners, words)
    defined = [Term(glossary.names_in(title), place) for place, title in terms.items()]
    (folder / "terms.msgpack").write_bytes(msgspec.msgpack.encode(defined))
    own = [CustomIntent(name, **dict(intent)) for name, intent in job.workspace.config.intents.items()]
    (folder / "intents.json").write_bytes(msgspec.json.encode(own))


def _save_names(job: CompileJob, folder: Path) -> None:
    """Save a link row for each entity that has had a name, for the period in which it had it."""
    job.warehouse.execute(f"""
        create temp table known_as as
        select name, node as item, {EVERYBODY} as guard, min(valid_from) as valid_from, max(valid_to) as valid_to
        from (
            select node, valid_from, valid_to, unnest(string_split(decode(names), chr(10))) as name
            from rendered where names != ''
        )
        group by name, node order by name, node
    """)
    counted = job.table("select name, count(*) as entities from known_as group by name order by name")
    mapped_arrays.save_strings(folder, "names", counted["name"])
    mapped_arrays.save(folder, "names.starts", np.append(0, np.cumsum(counted["entities"].to_numpy())), np.int64)
    mapped_arrays.save(
        folder, "names.rows", to_matrix(job.table("select * exclude (name) from known_as"), ROW), np.int64
    )


def _save_name_index(job: CompileJob, folder: Path) -> None:
    """Save each entry once for each unbroken time that an entity had it, and for each term the entries that hold it."""
    job.warehouse.execute("""
        create temp table name_entries as
        with by_version as (
            select node, valid_from, valid_to, unnest(string_split(decode(name_entries), chr(10))) as line
            from rendered where name_entries != ''
        ),
        bounds as (
            select *, valid_from is distinct from lag(valid_to) over later as opens,
                valid_to is distinct from lead(valid_from) over later as closes
            from by_version window later as (partition by node, line order by valid_from)
        ),
        periods as (
            select node, valid_from, opens, string_split(line, chr(9)) as parts, line,
                if(closes, valid_to, lead(valid_to) over (partition by node, line order by valid_from)) as valid_to
            from bounds where opens or closes
        )
        select (row_number() over (order by node, line, valid_from) - 1)::integer as entry, node, valid_from, valid_to,
            parts[1]::integer as secret, parts[2] as text, string_split(parts[3], ' ') as terms
        from periods where opens;
        create temp table name_postings as select unnest(terms) as term, entry from name_entries
    """)
    entries = job.table(
        "select node, secret, len(terms) as size, valid_from, valid_to, text from name_entries order by entry"
    )
    mapped_arrays.save(
        folder, "entries", to_matrix(entries, ["node", "secret", "size", "valid_from", "valid_to"]), np.int64
    )
    mapped_arrays.save_strings(folder, "entries.texts", entries["text"])
    counted = job.table("select term, count(*) as entries from name_postings group by term order by term")
    mapped_arrays.save_keys(folder, "name_terms", counted["term"])
    mapped_arrays.save(folder, "name_terms.starts", np.append(0, np.cumsum(counted["entries"].to_numpy())), np.int64)
    postings = job.table("select entry from name_postings order by term, entry")
    mapped_arrays.save(folder, "name_terms.rows", postings["entry"].to_numpy(), np.int32)


def _save_titles(folder: Path, titles: list[str], owners: list[int], words: list[list[str]]) -> None:
    """Save every mention of a title, also one inside a longer title: which of them counts depends on the caller."""
    forms = {title: _forms(title) for title in set(titles)}
    bearers = defaultdict(list)
    for place, title in enumerate(titles):
        for name in forms[title]:
            bearers[name].append(place)
    numbers = {name: number for number, name in enumerate(sorted(bearers))}
    known = name_matching.with_prefixes(numbers)
    found = [
        (place, numbers[mention.name], mention.start, mention.end)
        for place, parts in enumerate(words if known else ())
        for mention in name_matching.find_mentions(parts, known.get)
    ]
    mentions = np.array(found, np.int32).reshape(-1, 4)
    titled = np.array([(number, p) for name, number in numbers.items() for p in bearers[name]], np.int32).reshape(-1, 2)
    own = {(number, owners[place]) for number, place in titled.tolist()}
    cited = sorted({(title, place) for place, title, _, _ in found if (title, owners[place]) not in own})
    citers = np.array(cited, np.int32).reshape(-1, 2)
    mapped_arrays.save_strings(folder, "titles", list(numbers))
    _save_groups(folder, "titles", titled[:, 0], titled[:, 1], len(numbers))
    by_passage = titled[np.argsort(titled[:, 1], kind="stable")]
    _save_groups(folder, "own_titles", by_passage[:, 1], by_passage[:, 0], len(titles))
    _save_groups(folder, "citers", citers[:, 0], citers[:, 1], len(numbers))
    _save_groups(folder, "mentions", mentions[:, 0], mentions[:, 1:], len(titles))


def _forms(title: str) -> list[str]:
    """List the forms in which a title is cited: `Returns (2024)` is also cited as `Returns`."""
    both = dict.fromkeys(map(name_matching.normalise_name, (title, _QUALIFIER.sub("", title))))
    return [name for name in both if name_matching.is_distinctive(name)]


def _save_groups(folder: Path, name: str, owners: ArrayLike, rows: ArrayLike, count: int) -> None:
    mapped_arrays.save_offsets(folder, f"{name}.starts", owners, count)
    mapped_arrays.save(folder, f"{name}.rows", rows, np.int32)
