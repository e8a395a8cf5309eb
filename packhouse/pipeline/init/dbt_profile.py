"""Finds the database of a dbt project, from its profile."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import yaml
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from packhouse.errors import ConfigError

_ADVICE = "Name the database yourself, as in `packhouse init URL_OR_FILE --dbt target/manifest.json`."
_POSTGRES_QUERY = ("sslmode", "sslcert", "sslkey", "sslrootcert")


def database_of(manifest: Path) -> str:
    """Return the DuckDB file or the PostgreSQL URL of the default target of the project that holds this manifest."""
    project = next((folder for folder in manifest.resolve().parents if (folder / "dbt_project.yml").is_file()), None)
    if not project:
        raise ConfigError(f"--dbt: no folder above {manifest} holds dbt_project.yml. {_ADVICE}")
    given = os.environ.get("DBT_PROFILES_DIR")
    folders = [Path(given)] if given else [project, Path.home() / ".dbt"]
    if not (file := next((one for folder in folders if (one := folder / "profiles.yml").is_file()), None)):
        raise ConfigError(f"--dbt: there is no profiles.yml in {' or '.join(map(str, folders))}. {_ADVICE}")
    try:
        name = _rendered(yaml.safe_load((project / "dbt_project.yml").read_bytes())["profile"])
        profile = yaml.safe_load(file.read_bytes())[name]
        target = os.environ.get("DBT_TARGET") or _rendered(profile.get("target", "default"))
        return _address(profile["outputs"][target], project)
    except (KeyError, TypeError, AttributeError, yaml.YAMLError, TemplateError) as error:
        # The parsers' own messages quote the line, which may hold a password.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else "it cannot be parsed"
        raise ConfigError(f"--dbt: {file} does not give the project's database: {cause}. {_ADVICE}") from None


def _address(output: dict[str, Any], project: Path) -> str:
    def setting(*names: str) -> str:
        return next((_rendered(output[name]) for name in names if output.get(name)), "")

    if (adapter := setting("type")) == "duckdb" and ":" not in (path := setting("path") or ":memory:"):
        return str(project / Path(path).expanduser())
    if adapter != "postgres":
        raise ConfigError(f"--dbt: `init` reads only profiles of PostgreSQL or of a DuckDB file. {_ADVICE}")
    login = ":".join(quote(part, safe="") for part in (setting("user"), setting("password", "pass")) if part)
    query = urlencode({name: setting(name) for name in _POSTGRES_QUERY if output.get(name)})
    server = f"{_rendered(output['host'])}:{setting('port') or 5432}"
    return f"postgresql://{login}@{server}/{setting('dbname', 'database')}?{query}".removesuffix("?")


def _rendered(value: object) -> str:
    def env_var(name: str, default: object = None) -> object:
        if name not in os.environ and default is None:
            raise ConfigError(f"--dbt: the profile reads the environment variable {name}, which is not set.")
        return os.environ.get(name, default)

    environment = SandboxedEnvironment(undefined=StrictUndefined)
    environment.filters |= dict.fromkeys(("as_number", "as_bool", "as_text", "as_native"), str)
    return environment.from_string(str(value)).render(env_var=env_var)
