"""What Airflow needs of `packhouse.yml`. The tasks check the whole file, and fail with an alert if it is wrong."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import yaml
from croniter import croniter

from packhouse.files import recall, store
from packhouse.stages import OWNER, SCHEDULES
from packhouse.state import State
from packhouse.templates import expand


@dataclass(frozen=True)
class Settings:
    root: Path
    name: str
    timezone: str
    owner: str
    schedules: dict[str, str]
    webhook: str | None


def read(workspace: Path | str) -> Settings:
    """While the file is broken the last good settings hold, or the DAGs would vanish and their alerts with them."""
    root = Path(workspace).resolve()
    try:
        return _parse(root)
    except Exception:
        if kept := recall(_kept(root), dict):
            return Settings(root, **kept)
        raise


def keep(settings: Settings) -> None:
    file, stated = _kept(settings.root), {name: value for name, value in vars(settings).items() if name != "root"}
    if file.parent.is_dir() and recall(file, dict) != stated:
        store(file, stated)


def _kept(root: Path) -> Path:
    return State.of(root).folder / "schedules.json"


def _parse(root: Path) -> Settings:
    given = yaml.load((root / "packhouse.yml").read_text(encoding="utf-8-sig"), yaml.BaseLoader)
    stated, zone = given.get("schedules") or {}, expand(given.get("timezone", "UTC"))
    schedules = {name: expand(stated.get(name, default)) for name, default in SCHEDULES.items()}
    for line in schedules.values():
        croniter(line, datetime.now(ZoneInfo(zone))).get_next()
    name, owner = expand(given.get("name", root.name)), expand(stated.get("owner", OWNER))
    return Settings(root, name, zone, owner, schedules, (given.get("alerts") or {}).get("webhook"))
