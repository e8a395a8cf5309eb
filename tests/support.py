"""Making, building and serving workspaces, and finding the public data sets."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
import textwrap
import time
from contextlib import contextmanager, suppress
from datetime import UTC
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from click.testing import CliRunner
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from packhouse.cli import main
from packhouse.config import Workspace
from packhouse.config.search import DEFAULT_MODEL
from packhouse.core import times
from packhouse.core.state_paths import StatePaths
from packhouse.pipeline.runner.build import build
from packhouse.reader.journal.journal import Journal
from packhouse.serving.bearer_tokens import sign_development_token
from packhouse_online import create_app

REPOSITORY = Path(__file__).parent.parent
DATA = Path(os.environ.get("PACKHOUSE_DATA", REPOSITORY.parent / "shared" / "data"))
PACKHOUSE = [sys.executable, "-m", "packhouse"]
SUPPORT = {"roles": "support"}
_PORTS = itertools.count(10_000 + os.getpid() % 53 * 200)  # test processes that run together start far apart


def needs_data(*names):
    missing = [name for name in names if not (DATA / name).is_dir()]
    return pytest.mark.skipif(bool(missing), reason=f"PACKHOUSE_DATA lacks the public data set(s) {missing}")


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())


def make_workspace(root, config, files=None):
    write(root, {"packhouse.yml": config, **(files or {})})
    return Workspace.open(root)


def holds(root, text):
    """Whether any file does, the tokenizer and the models apart."""
    for path in root.rglob("*"):
        with suppress(FileNotFoundError):  # a mirror is at work
            if path.is_file() and "encoders" not in path.parts and text.encode() in path.read_bytes():
                return True
    return False


def event(name, entity, at="2025-07-01T00:00:00Z", **acts):
    return {"id": name, "entity": entity, "at": at, **acts}


class Site:
    """A workspace, with the real stages and the real HTTP app over it."""

    def __init__(self, root, config=None, files=None):
        self.root, self.state = root, StatePaths.of(root)
        if config is not None:
            make_workspace(root, config, files)

    @classmethod
    def built(cls, root, config, files=None, at=None):
        site = cls(root, config, files)
        site.build(at)
        return site

    @classmethod
    def unpacked(cls, archive, root):
        with tarfile.open(archive) as stored:
            stored.extractall(root, filter="data")
        return cls(root)

    def workspace(self):
        return Workspace.open(self.root)

    def journal(self):
        return Journal(self.state)

    def write(self, files):
        write(self.root, files)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def configure(self, lines):
        self.write({"packhouse.yml": (self.root / "packhouse.yml").read_text() + lines})

    def build(self, at=None, **options):
        return build(self.workspace(), at=at and times.parse(at, UTC), **options)

    def cli(self, *arguments):
        return CliRunner().invoke(main, ["-w", str(self.root), *arguments], catch_exceptions=False)

    def json(self, *arguments):
        result = self.cli(*arguments, "--json")
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def copy(self, root):
        """Quicker than building the same thing again."""
        shutil.copytree(self.root, root, dirs_exist_ok=True, copy_function=_link_encoders)
        return type(self)(root)

    @cached_property
    def client(self):
        return create_app(self.root).test_client()

    def headers(self, **claims):
        return {"Authorization": f"Bearer {sign_development_token(self.state, claims, 3600)}"}

    def get(self, entity, query=None, **claims):
        path = "/v1/packs/" + quote(entity.replace(":", "/", 1))
        return self.client.get(path, query_string=query, headers=self.headers(**claims))

    def fragments(self, entity, query=None, **claims):
        """By id. None where the entity answers 404."""
        response = self.get(entity, query, **claims)
        assert response.status_code in (200, 404), response.text
        return {found["id"]: found for found in response.json["fragments"]} if response.status_code == 200 else None

    def data(self, entity, query=None, **claims):
        found = self.fragments(entity, query, **claims)
        return found and found[entity]["data"]

    def text(self, entity, query=None, **claims):
        response = self.get(entity, {"format": "text", **(query or {})}, **claims)
        assert response.status_code == 200, response.text
        return response.text

    def search(self, text, query=None, **claims):
        response = self.client.get(
            "/v1/search", query_string={"q": text, **(query or {})}, headers=self.headers(**claims)
        )
        assert response.status_code == 200, response.text
        return response.json["results"]

    def send(self, *events, **claims):
        """Gives each event's status. By default the writer may change access too, as a trusted feed does."""
        headers = self.headers(**{"scope": "events:write events:access"} | claims)
        response = self.client.post("/v1/events", json={"events": events}, headers=headers)
        assert response.status_code == 200, response.text
        return [result["status"] for result in response.json["results"]]


def _link_encoders(source, target):
    return os.link(source, target) if "encoders" in Path(source).parts else shutil.copy2(source, target)


@cache
def tokenizer_file():
    return Path(hf_hub_download(DEFAULT_MODEL, "tokenizer.json"))


@cache
def _tokenizer():
    tokenizer = Tokenizer.from_file(str(tokenizer_file()))
    tokenizer.no_truncation()
    return tokenizer


def count_tokens(text):
    """Of the whole text at once, which is not how the product counts."""
    return len(_tokenizer().encode(text, add_special_tokens=False))


def imported(script, *arguments):
    """The modules that a new Python holds once it has run the script."""
    command = [sys.executable, "-c", f"import sys\n{textwrap.dedent(script)}\nprint(*sys.modules)", *arguments]
    return set(subprocess.check_output(command, cwd=REPOSITORY, text=True).splitlines()[-1].split())


def free_port():
    """Below the range that the system gives to outgoing connections, so that none takes it before the server does."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", next(_PORTS))) as server:
            return server.getsockname()[1]


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.02)
    return result


@contextmanager
def started(command, port, ready="/healthz", **options):
    """A server in its own process. Gives a client, once the path `ready` gets any answer but 503."""
    process = subprocess.Popen(command, start_new_session=True, **options)

    def answers():
        assert process.poll() is None, "the server did not start"
        with suppress(httpx.TransportError):
            return client.get(ready).status_code != 503

    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            until(answers, 600)
            client.pid = process.pid
            yield client
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def running(command, **options):
    """For a command that takes `--port`."""
    port = free_port()
    return started([*command, "--port", str(port)], port, **options)


def serving(site, *arguments, workers=1, **options):
    return running([*PACKHOUSE, "serve", "-w", site.root, f"--workers={workers}", *arguments], **options)
