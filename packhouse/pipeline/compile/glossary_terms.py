"""Store glossary terms as passages, so that they are searched, restricted and versioned like any other."""

import pyarrow as pa

from packhouse.config.masking import masker
from packhouse.config.questions import INLINE
from packhouse.core import access_rules
from packhouse.core.times import FOREVER
from packhouse.pipeline.compile.job import CompileJob
from packhouse.pipeline.documents import glossary
from packhouse.pipeline.model.dbt_inputs import first_build


def add(job: CompileJob, passages: pa.Table) -> pa.Table:
    """Give each glossary's definitions their `term:` ids, and append the terms of `packhouse.yml`."""
    config = job.workspace.config
    if config.glossaries:
        ids, seen = [], dict[str, str]()
        for own, document, collection in zip(
            *(passages[name].to_pylist() for name in ("id", "document_id", "collection")), strict=True
        ):
            defines = collection in config.glossaries and seen.setdefault(document, own) == own
            ids.append("term:" + document.removeprefix("doc:") if defines else own)
        passages = passages.set_column(passages.column_names.index("id"), "id", pa.array(ids, pa.string()))
    hide, rows = masker(config.mask), []
    blank = {"position": 0, "headings": [], "summary": "", "section_id": "", "section_summary": "", "tags": "[]"}
    dated = {
        "valid_from": -FOREVER,
        "valid_to": FOREVER,
        "updated_at": first_build(job.warehouse) if config.terms else 0,
    }
    for name, term in sorted(config.terms.items()):
        guard = ((term.access or config.access.default).template, *job.plan.always)
        rows.append(
            {
                **blank,
                **dated,
                "id": f"term:{name}",
                "document_id": f"term:{name}",
                "collection": INLINE,
                "document": name,
                "title": glossary.title_of(name, list(term.aliases)),
                "text": hide(term.definition.strip()),
                "intents": ["definition"],
                "rule": job.audiences.number(access_rules.audience_for_row(guard, {})),
            }
        )
    return pa.concat_tables([passages, pa.Table.from_pylist(rows, passages.schema)])
