"""One host that builds, and two that serve from the store and the shared journal."""

import json
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import pytest

from packhouse.reader.journal import polling
from tests.deployment.servers import PASSWORD, SECRET, drop_schema, journal_line, s3_client, store_line
from tests.integrations.servers import querying
from tests.support import Site, event, serving, until, write


def move_journal(site, line):
    site.configure(line)
    assert (moved := site.cli("journal", "--move")).exit_code == 0, moved.output


def status_event(name, status="paid", entity="Order:5"):
    return event(name, entity, "2024-03-01", set={"status": status})


def host(root, builder):
    write(root, {"packhouse.yml": (builder.root / "packhouse.yml").read_bytes()})
    return Site(root)


def stored_holds(s3, folder, text):
    """The tokenizer is passed over."""
    bucket = s3_client(s3.url)
    paths = [path for path, found in bucket.find(f"releases/{folder}", detail=True).items() if found["size"] < 2**22]
    return any(text.encode() in bucket.cat_file(path) for path in paths)


class Fleet(NamedTuple):
    """The first reader serves for an hour without a service, and the second for five seconds."""

    builder: Site
    hosts: list
    readers: list
    name: str
    cypher: object

    def _wait(self, says):
        """Gives how many seconds from now the slower reader's first request began that said so."""

        def wait(reader):
            return until(lambda: (asked := time.monotonic()) and says(reader) and asked)

        began = time.monotonic()
        with ThreadPoolExecutor() as pool:
            return max(pool.map(wait, self.readers)) - began

    def ready(self):
        release = json.loads(self.builder.state.pointer.read_text())["release"]
        return self._wait(lambda reader: reader.get("/readyz").json() == {"status": "ready", "release": release})

    def agree(self, entity, **fields):
        """With no fields, that it is missing."""

        def says(reader):
            answer = reader.get(f"/v1/packs/{entity}")
            if not fields:
                return answer.status_code == 404
            return answer.is_success and fields.items() <= answer.json()["fragments"][0]["data"].items()

        return self._wait(says)

    def send(self, reader, *events):
        """A reader that the machine has stalled turns writes away for a moment."""
        post = self.readers[reader].post
        answer = until(lambda: (one := post("/v1/events", json={"events": events})).status_code != 503 and one)
        return [one["status"] for one in answer.json()["results"]]


@contextmanager
def fleet_of(builder, postgresql, s3, cluster, bolt):
    """Moves a workspace that has been built to every service."""
    folder, name = builder.root.parent, f"fleet_{secrets.token_hex(6)}"
    builder.configure(journal_line(postgresql.url, name) + store_line(s3.url, name))
    builder.configure(f"elasticsearch: {{url: '{cluster}', timeout: 120s}}\n")
    builder.configure(f"neo4j: {json.dumps(bolt | {'label': name})}\n")
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(polling, "LATE_SECONDS", 3600)  # for the builder
        stack.callback(drop_schema, postgresql.url, name)
        cypher = stack.enter_context(querying(bolt, name))
        fleet = Fleet(builder, [host(folder / one, builder) for one in "ab"], [], name, cypher)
        fleet.hosts[1].edit("packhouse.yml", "grace: 1h", "grace: 5s")
        for site in fleet.hosts:
            log = stack.enter_context((folder / "log").open("a"))
            fleet.readers.append(client := stack.enter_context(serving(site, "--mirror", stderr=log)))
            client.headers.update(site.headers(roles="support", scope="events:write"))
            assert client.get("/readyz").status_code == 503
        assert builder.cli("journal", "--move").exit_code == 0
        assert "is behind" not in str(warnings := builder.build().warnings), warnings
        fleet.ready()
        yield fleet
    assert not [secret for secret in (PASSWORD, SECRET) if secret in (folder / "log").read_text()]
