"""Reads the few keys of `packhouse.yml` that the DAGs need. The tasks validate the whole file."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import yaml
from croniter import croniter

from packhouse.core.files import load_cached, save_cached
from packhouse.core.stages import DEFAULT_OWNER, DEFAULT_SCHEDULES
from packhouse.core.state_paths import StatePaths
from packhouse.core.templates import expand_variables


@dataclass(frozen=True)
class Settings:
    """The settings that Airflow needs in order to define a workspace's DAGs."""

    root: Path
    name: str
    timezone: str
    owner: str
    schedules: dict[str, str]
    webhook: str | None


def read(workspace: Path | str) -> Settings:
    """Read the settings. If the file is invalid, use the last valid ones, so that the DAGs and their alerts remain."""
    root = Path(workspace).resolve()
    try:
        return _parse(root)
    except Exception:
        if kept := load_cached(_kept(root), dict):
            return Settings(root, **kept)
        raise


def save_last_good(settings: Settings) -> None:
    """Save the settings for `read` to fall back on."""
    file, stated = _kept(settings.root), {name: value for name, value in vars(settings).items() if name != "root"}
    if file.parent.is_dir() and load_cached(file, dict) != stated:
        save_cached(file, stated)


def _kept(root: Path) -> Path:
    return StatePaths.of(root).folder / "schedules.json"


def _parse(root: Path) -> Settings:
    given = yaml.load((root / "packhouse.yml").read_text(encoding="utf-8-sig"), yaml.BaseLoader)
    stated, zone = given.get("schedules") or {}, expand_variables(given.get("timezone", "UTC"))
    schedules = {name: expand_variables(stated.get(name, default)) for name, default in DEFAULT_SCHEDULES.items()}
    for line in schedules.values():
        croniter(line, datetime.now(ZoneInfo(zone))).get_next()
    name, owner = expand_variables(given.get("name", root.name)), expand_variables(stated.get("owner", DEFAULT_OWNER))
    return Settings(root, name, zone, owner, schedules, (given.get("alerts") or {}).get("webhook"))
