"""Save the CAUSES weights that packs show. They are aggregates over all rows, so the text gives no counts."""

from datetime import timedelta

import msgspec
import pyarrow as pa

from packhouse.config.field_types import format_duration
from packhouse.core import access_rules, times
from packhouse.pipeline.compile.job import CompileJob
from packhouse.release import rendering
from packhouse.release.fragments import CauseRate, Fragment

_EXPECTED = 0.5


def save(job: CompileJob, weights: pa.Table) -> None:
    plan, rates = job.plan, []
    for row in weights.filter(weights["informative"]).to_pylist():
        log, cause, effect = row["events"], row["cause"], row["effect"]
        steps = [s for s in plan.steps if s.log == log and (s.named_by_column or s.activity in (cause, effect))]
        guard = plan.rates[row["rule"]] + tuple(rule for step in steps for rule in step.guard)
        split = (
            f" with {rendering.quote_if_needed(row['by'])}={rendering.quote_if_needed(row['value'])}"
            if row["by"]
            else ""
        )
        source, stamp = plan.logs[log].source, times.rfc3339(row["learned_at"])
        text = (
            f"after {rendering.quote_if_needed(cause)}, {rendering.quote_if_needed(effect)} "
            f"follows within {row['within']} "
            f"in {_percent(row['weight'])}% of observed cases{split} ({_percent(row['low'])}-{_percent(row['high'])}%)"
            + (f", typically after {_roughly(row['delay_us'])}" if row["delay_us"] else "")
            + (", by earlier data" if row["carried"] else "")
            + rendering.citation(source, stamp)
        )
        identifier = "/".join(filter(None, [f"causes:{log}", cause, effect, row["within"], row["value"]]))
        data = msgspec.json.encode({name: row[name] for name in ("cause", "effect", "within", "weight", "low", "high")})
        rates.append(
            CauseRate(
                log=log,
                cause=cause,
                effect=effect,
                within=row["within_us"],
                by=row["by"],
                value=row["value"],
                named=plan.named_rates[row["rule"]],
                expected=row["weight"] >= _EXPECTED,
                weight=row["weight"],
                guard=job.audiences.number(access_rules.audience_for_row(guard, {})),
                learned_at=row["learned_at"],
                fragment=Fragment(identifier, text, source, source, row["learned_at"], stamp, data),
            )
        )
    rendering.count_fragment_tokens([rate.fragment for rate in rates], job.count)
    (job.folder / "rates.msgpack").write_bytes(msgspec.msgpack.encode(rates))


def _percent(share: float) -> int:
    """Format a rate. One that is below 1 is never rounded up to 100%."""
    return round(share * 100) if share in (0, 1) else min(99, max(1, round(share * 100)))


def _roughly(microseconds: int) -> str:
    seconds = microseconds / 1e6
    unit = next((unit for unit, least in ((86_400, 3), (3600, 2), (60, 2)) if seconds > unit * least), 1)
    return format_duration(timedelta(seconds=max(1, round(seconds / unit)) * unit))
