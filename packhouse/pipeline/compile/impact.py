"""Precompute arrays for blast radius, so that a hub's dependants are weighed without reading their rows."""

import numpy as np

from packhouse.core.decimal_json import decode
from packhouse.core.times import FOREVER
from packhouse.packs.impact.blast_radius import FOLDER, criticality_of
from packhouse.pipeline.compile.job import CompileJob, for_each_distinct
from packhouse.pipeline.model.dbt_inputs import json_pointer
from packhouse.pipeline.model.warehouse import fetch_value
from packhouse.release import mapped_arrays
from packhouse.release.audiences import EVERYBODY
from packhouse.release.rulebook import ImpactSettings


def save(job: CompileJob, settings: ImpactSettings) -> None:
    """Save each node's criticality and whether anything depends on it. The graph must be compiled first."""
    count = fetch_value(job.warehouse, "select count(*) from numbered")
    criticality, guards, depended_on = np.ones(count), np.full(count, EVERYBODY), np.zeros(count, np.bool_)
    since = np.full(count, -FOREVER)
    for name, column in settings.criticality.items():
        query = "select node, valid_from, coalesce(record -> ?, 'null') as given from latest where type = ?"
        table = job.table(query, json_pointer(column), name)
        nodes = table["node"].to_numpy()
        criticality[nodes] = for_each_distinct(table["given"], lambda one: criticality_of(decode(one), settings), float)
        since[nodes] = table["valid_from"].to_numpy()
        if (secret := job.plan.types[name].secret_of.get(column)) is not None:
            guards[nodes] = mapped_arrays.open_array(job.folder, "secret_rules")[nodes, secret]
    ends = job.table('select distinct "end" from links where list_contains(?, relation)', list(settings.relations))
    depended_on[ends["end"].to_numpy()] = True
    mapped_arrays.save(job.release / FOLDER, "criticality", criticality, np.float64)
    mapped_arrays.save(job.release / FOLDER, "since", since, np.int64)
    mapped_arrays.save(job.release / FOLDER, "guards", guards, np.int32)
    mapped_arrays.save(job.release / FOLDER, "depended_on", depended_on, np.bool_)
