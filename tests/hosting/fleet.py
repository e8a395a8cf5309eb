"""One host that builds, and two that serve from the store and the shared journal."""

import json
import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import pytest

from packhouse.live import following
from packhouse.state import State
from tests.hosting.servers import PASSWORD, SECRET, drop_schema, journal_line, s3_client, store_line
from tests.services.servers import querying
from tests.support import Site, free_port, running, until, write


def add_line(site, line):
    site.write({"packhouse.yml": (site.root / "packhouse.yml").read_text() + line})


def move_journal(site, line):
    add_line(site, line)
    assert (moved := site.cli("journal", "--move")).exit_code == 0, moved.output


def event(name, status="paid", entity="Order:5"):
    return {"id": name, "entity": entity, "at": "2024-03-01T00:00:00Z", "set": {"status": status}}


def host(root, builder):
    write(root, {"packhouse.yml": (builder.root / "packhouse.yml").read_bytes()})
    return Site(root)


def holds(root, text):
    """Whether any file does, the tokenizer and the models apart."""
    for path in root.rglob("*"):
        with suppress(FileNotFoundError):  # a mirror is at work
            if path.is_file() and "encoders" not in path.parts and text.encode() in path.read_bytes():
                return True
    return False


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
        release = json.loads(State.of(self.builder.root).pointer.read_text())["release"]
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
    add_line(builder, journal_line(postgresql.url, name) + store_line(s3.url, name))
    add_line(builder, f"elasticsearch: {{url: '{cluster}', timeout: 120s}}\n")
    add_line(builder, f"neo4j: {json.dumps(bolt | {'label': name})}\n")
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(following, "LATE_SECONDS", 3600)  # for the builder
        stack.callback(drop_schema, postgresql.url, name)
        cypher = stack.enter_context(querying(bolt, name))
        fleet = Fleet(builder, [host(folder / one, builder) for one in "ab"], [], name, cypher)
        fleet.hosts[1].edit("packhouse.yml", "grace: 1h", "grace: 5s")
        for site in fleet.hosts:
            command = [sys.executable, "-m", "packhouse", "serve", "-w", site.root, "--mirror"]
            log = stack.enter_context((folder / "log").open("a"))
            fleet.readers.append(client := stack.enter_context(running(command, free_port(), stderr=log)))
            client.headers.update(site.headers(roles="support", scope="events:write"))
            assert client.get("/readyz").status_code == 503
        assert builder.cli("journal", "--move").exit_code == 0
        assert "is behind" not in str(warnings := builder.build().warnings), warnings
        fleet.ready()
        yield fleet
    assert not [secret for secret in (PASSWORD, SECRET) if secret in (folder / "log").read_text()]
