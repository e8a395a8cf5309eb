"""The stages of a build and the default schedules. Airflow reads this while it parses, so it imports nothing."""

from typing import Literal, get_args

Stage = Literal["land", "model", "relearn", "check", "compile", "verify", "publish"]
STAGES: tuple[Stage, ...] = get_args(Stage)
DEFAULT_OWNER = "packhouse"
ALERTED = "alerted"
"""The file, beside the report, of the health failures that an alert has named."""
DEFAULT_SCHEDULES = {
    "snapshots": "0 * * * *",
    "documents": "30 * * * *",
    "relearn": "15 2 * * *",
    "health": "*/5 * * * *",
    "upkeep": "45 3 * * *",
}
