"""The stages of a build and the default schedules. Airflow reads this while it parses, so it imports nothing."""

from typing import Literal, get_args

Stage = Literal["land", "model", "relearn", "check", "compile", "verify", "publish"]
STAGES: tuple[Stage, ...] = get_args(Stage)
DEFAULT_OWNER = "packhouse"
ALERTED = "alerted"
"""The name of the file, beside the report, that lists the health failures which were already alerted."""
DEFAULT_SCHEDULES = {
    "snapshots": "0 * * * *",
    "documents": "30 * * * *",
    "relearn": "15 2 * * *",
    "health": "*/5 * * * *",
    "upkeep": "45 3 * * *",
}
