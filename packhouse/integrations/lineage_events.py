"""Reports a build to an OpenLineage server: which sources it read, and which types and collections it wrote."""

from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packhouse.config import Workspace
from packhouse.config.sources import Source
from packhouse.core import times
from packhouse.errors import ConfigError
from packhouse.release import manifest as stored
from packhouse.release.manifest import Pointer

if TYPE_CHECKING:
    from openlineage.client.event_v2 import OutputDataset

_DATABASES = {"postgresql": ("postgres", 5432), "mariadb": ("mysql", 3306), "mysql": ("mysql", 3306)}
"""By SQLAlchemy dialect: the scheme in OpenLineage's naming convention, and the default port."""


class LineageRun:
    """One build, as an OpenLineage run. Without `openlineage` in packhouse.yml it does nothing."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._started = workspace, times.now()
        if workspace.config.openlineage and not find_spec("openlineage"):
            raise ConfigError("`openlineage` needs openlineage-python. Install Packhouse with its `openlineage` extra.")

    def send(self, live: Pointer | None, error: str | None = None) -> list[str]:
        """Send START, and then COMPLETE or FAIL. Return a warning if the server did not take them."""
        config = self._workspace.config
        if not (settings := config.openlineage):
            return []
        from openlineage.client import event_v2 as events
        from openlineage.client.facet_v2 import error_message_run
        from openlineage.client.transport.http import HttpConfig, HttpTransport
        from openlineage.client.uuid import generate_new_uuid
        from requests import RequestException

        producer, run_id = f"pkg:generic/packhouse@{version('packhouse')}", str(generate_new_uuid())
        places = [self._place(source) for source in config.sources.values()]
        places += [self._file(one.path) for one in config.documents.values() if one.path]
        inputs = [events.InputDataset(*place) for place in dict.fromkeys(places) if place]
        outputs = self._outputs(settings.namespace, live, producer) if live and not error else []
        job = events.Job(settings.namespace, f"{config.name}.build")
        # The message of a failure may quote a row, so it stays in the report.
        failure = error_message_run.ErrorMessageRunFacet(f"{error} See the report.", "python", producer=producer)
        ending = events.RunState.FAIL if error else events.RunState.COMPLETE
        options = {"url": settings.url.get_secret_value(), "endpoint": "", "retry": {"total": 2}}
        if settings.token:
            options["auth"] = {"type": "api_key", "api_key": settings.token.get_secret_value()}
        transport = HttpTransport(HttpConfig.from_dict(options))
        try:
            for state, at in ((events.RunState.START, self._started), (ending, times.now())):
                run = events.Run(run_id, {"errorMessage": failure} if state == events.RunState.FAIL else {})
                stamp = times.to_datetime(at).isoformat()
                transport.emit(
                    events.RunEvent(
                        eventType=state,
                        eventTime=stamp,
                        run=run,
                        job=job,
                        producer=producer,
                        inputs=inputs,
                        outputs=outputs,
                    )
                )
        except RequestException as problem:  # its text holds the address, which may hold a key
            cause = type(problem).__name__ if problem.response is None else f"HTTP {problem.response.status_code}"
            return [f"The OpenLineage events were not sent ({cause}). Check `openlineage.url` and `token`."]
        finally:
            transport.close()
        return []

    def _place(self, source: Source) -> tuple[str, str] | None:
        """Name a source as other OpenLineage producers do. One that is computed has no name of its own."""
        if source.url:
            url = urlsplit(source.url.get_secret_value())
            dialect = url.scheme.partition("+")[0]
            scheme, port = _DATABASES.get(dialect, (dialect, None))
            schema = "public." if scheme == "postgres" and "." not in (source.table or "") else ""
            database = "" if scheme == "mysql" and "." in (source.table or "") else f"{unquote(url.path[1:])}."
            host = ":".join(str(part) for part in (url.hostname or "localhost", url.port or port) if part)
            return (f"{scheme}://{host}", f"{database}{schema}{source.table}") if source.table else None
        if source.catalog is not None:  # its address may hold a password, so it goes by its name
            return f"iceberg://{source.catalog.get('name', 'default')}", source.iceberg or ""
        if source.iceberg and source.iceberg.endswith(".metadata.json"):
            return self._file(source.iceberg.rpartition("/metadata/")[0] or source.iceberg)
        return self._file(source.location) if source.location else None

    def _file(self, location: str) -> tuple[str, str]:
        if "://" not in location:
            return "file", str(self._workspace.root / location)
        scheme, _, rest = location.partition("://")
        bucket, _, key = rest.partition("/")
        return f"{scheme}://{bucket.rpartition('@')[2]}", key.partition("?")[0]

    def _outputs(self, namespace: str, live: Pointer, producer: str) -> list["OutputDataset"]:
        from openlineage.client.event_v2 import OutputDataset
        from openlineage.client.facet_v2 import dataset_version_dataset, schema_dataset

        plan, workspace = stored.read_manifest(self._workspace.state, live.release).plan, self._workspace.config.name
        release = dataset_version_dataset.DatasetVersionDatasetFacet(live.release, producer=producer)
        outputs = []
        for name, shape in plan.types.items():
            fields = [schema_dataset.SchemaDatasetFacetFields(field, shape.columns[field]) for field in shape.fields]
            schema = schema_dataset.SchemaDatasetFacet(fields, producer=producer)
            outputs.append(
                OutputDataset(namespace, f"{workspace}.{name}", facets={"schema": schema, "version": release})
            )
        collections = [f"{workspace}.documents.{name}" for name in plan.collections]
        return outputs + [OutputDataset(namespace, name, facets={"version": release}) for name in collections]
