"""Keeping an id erased in both Unicode spellings: `é` as one character, and as `e` with a combining accent.

Keys land composed. History, and an erasure's keyed hash, may have been made from the decomposed spelling.
"""

from collections.abc import Mapping
from unicodedata import normalize

from packhouse.config.graph import key_of, type_of
from packhouse.config.schema import Config
from packhouse.core import ids
from packhouse.core.sql_quoting import identifier, parquet
from packhouse.reader.journal.journal import Journal


def spellings_of(name: str) -> list[str]:
    """Return the id as given, and with its key in composed (NFC) and decomposed (NFD) Unicode."""
    kind, colon, key = name.partition(":")
    return list(dict.fromkeys([name, kind + colon + normalize("NFC", key), kind + colon + normalize("NFD", key)]))


def erase_composed(config: Config, journal: Journal, tables: Mapping[str, str]) -> None:
    """Record the erasure of each landed key whose other spelling is erased. `tables` gives each source's file."""
    import duckdb

    keys = {(f"{name}:", one.source, one.key) for name, one in config.entities.items()}
    keys |= {(f"doc:{name}/", one.source, one.key) for name, one in config.documents.items()}
    ends = [(one.source, end) for one in config.relations for end in (one.start, one.end)]
    ends += [(log.source, log.entity) for log in config.events.values()]
    keys |= {(f"{type_of(end)}:", source, key_of(end)) for source, end in ends}
    erased, missing = set(journal.erasures()), set()
    with duckdb.connect() as database:
        for prefix, source, key in keys:
            if not (source and key):
                continue
            columns = ", ".join(f"{identifier(column)}::varchar" for column in key)
            not_ascii = f"strlen(concat({columns})) != length(concat({columns}))"
            for row in database.sql(
                f"select distinct {columns} from {parquet(tables[source])} where {not_ascii}"
            ).fetchall():
                if entity := ids.entity_id("", key, dict(zip(key, row, strict=True))):
                    keyed_hashes = {journal.keyed_hash(name) for name in spellings_of(prefix + entity[1:])}
                    missing |= keyed_hashes - erased if keyed_hashes & erased else set()
    if missing:
        journal.append("erasure", [(keyed_hash, "") for keyed_hash in sorted(missing)])
