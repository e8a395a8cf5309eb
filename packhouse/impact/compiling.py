"""What a release holds for blast radius, so that a hub's dependants are weighed without reading their rows."""

import numpy as np

from packhouse.access.audiences import EVERYBODY
from packhouse.compile.job import Job, for_each_distinct
from packhouse.decisions.rulebook import Impact
from packhouse.exact import decode
from packhouse.impact.radius import FOLDER, criticality_of
from packhouse.model.inputs import pointer
from packhouse.model.warehouse import value
from packhouse.release import columns
from packhouse.times import FOREVER


def save(job: Job, settings: Impact) -> None:
    """Call it once the graph is compiled."""
    count = value(job.warehouse, "select count(*) from numbered")
    criticality, guards, depended_on = np.ones(count), np.full(count, EVERYBODY), np.zeros(count, np.bool_)
    since = np.full(count, -FOREVER)
    for name, column in settings.criticality.items():
        query = "select node, valid_from, coalesce(record -> ?, 'null') as given from latest where type = ?"
        table = job.table(query, pointer(column), name)
        nodes = table["node"].to_numpy()
        criticality[nodes] = for_each_distinct(table["given"], lambda one: criticality_of(decode(one), settings), float)
        since[nodes] = table["valid_from"].to_numpy()
        if (secret := job.plan.types[name].secret_of.get(column)) is not None:
            guards[nodes] = columns.array(job.folder, "secret_rules")[nodes, secret]
    ends = job.table('select distinct "end" from links where list_contains(?, relation)', list(settings.relations))
    depended_on[ends["end"].to_numpy()] = True
    columns.save(job.release / FOLDER, "criticality", criticality, np.float64)
    columns.save(job.release / FOLDER, "since", since, np.int64)
    columns.save(job.release / FOLDER, "guards", guards, np.int32)
    columns.save(job.release / FOLDER, "depended_on", depended_on, np.bool_)
