"""Keeps credentials out of a draft, by writing each as an environment variable."""

import os
import re
from collections.abc import Mapping
from typing import Any

from packhouse.config.sources import has_credentials
from packhouse.errors import ConfigError
from packhouse.integrations.object_storage.file_system import PLAIN_OPTIONS
from packhouse.pipeline.init.draft_types import Draft

_URL_VARIABLE = "PACKHOUSE_DATABASE_URL"


def hide_url(found: Draft, url: str) -> list[str]:
    """Write a database's whole URL as a variable, since its query may hold a password too. Return what to export."""
    exports: list[str] = []
    variable = _variable(url, _URL_VARIABLE, "the database's URL, with its password", exports)
    for entry in found.sources:
        if entry.settings and "url" in entry.settings:
            entry.settings["url"] = variable
    return exports


def parse_options(given: tuple[str, ...]) -> dict[str, Any]:
    """Read each `--option NAME=VALUE`. A dot in the name makes a nested option."""
    options: dict[str, Any] = {}
    for name, equals, value in (one.partition("=") for one in given):
        if not (equals and re.fullmatch(r"[\w-]+(\.[\w-]+)?", name)):
            raise ConfigError("--option: write NAME=VALUE, such as endpoint_url=https://s3.example.com.")
        outer, _, inner = name.rpartition(".")
        if not isinstance(within := options.setdefault(outer, {}) if outer else options, dict):
            raise ConfigError(f"--option: {outer} is given both as a value and with parts.")
        is_number = inner.endswith(("port", "timeout")) and value.isdigit()
        is_switch = value.lower() in ("true", "false")
        within[inner] = int(value) if is_number else value.lower() == "true" if is_switch else value
    return options


def hide_options(options: Mapping[str, Any], exports: list[str]) -> dict[str, Any]:
    """Return the options with a variable for each that may be a credential, and add what to export to `exports`."""
    hidden = dict(options)
    for name, value in options.items():
        if isinstance(value, dict):
            hidden[name] = hide_options(value, exports)
        elif isinstance(value, str) and (name not in PLAIN_OPTIONS or has_credentials(value)):
            fallback = f"PACKHOUSE_STORAGE_{name.upper().replace('-', '_')}"
            hidden[name] = _variable(value, fallback, f"the value of --option {name}", exports)
    return hidden


def _variable(value: str, fallback: str, meaning: str, exports: list[str]) -> str:
    """Return a reference to the variable that holds this value already, or else to `fallback`."""
    holders = (name for name, held in sorted(os.environ.items()) if held == value)
    if not (name := next((one for one in holders if one not in ("_", "USER", "LOGNAME")), None)):
        exports.append(f"export {fallback}='...'  # {meaning}")
    return f"${{{name or fallback}}}"
