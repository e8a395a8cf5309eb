"""PostgreSQL and an S3 server on loopback, which a test can stop and start again."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support import free_port, program, until

PASSWORD = "open-sesame"
SECRET = "a-secret-of-the-store"
USER = {"user": "nobody"} if os.geteuid() == 0 else {}  # no database server runs as root


class Server:
    """With no command, it is somebody else's server, which stays as it is."""

    def __init__(self, url, command=None, folder=None, answers=None, ending=signal.SIGKILL, **options):
        self.url, self._command, self._answers, self._ending = url, command, answers, ending
        self._folder, self._options, self._process = folder, options, None

    def start(self):
        with (log := Path(self._folder, "server.log")).open("ab") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self._process = subprocess.Popen(
                self._command, cwd=self._folder, start_new_session=True, **streams, **self._options
            )
        until(lambda: self._process.poll() is not None or self._answers(), 300)
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, self._ending)  # the command may be only a launcher
        self._process.wait()

    def require_own(self):
        if not self._command:
            pytest.skip("it stops the server, and this one is not the tests' own")

    @contextmanager
    def stopped(self):
        with self.mortal() as kill:
            kill()
            yield

    @contextmanager
    def mortal(self):
        """Gives the function that kills it. It runs again afterwards."""
        self.require_own()
        try:
            yield self.stop
        finally:
            self.stop()
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing is answered."""
        self.require_own()
        (parent := psutil.Process(self._process.pid)).suspend()  # first, so that it starts no further child
        family = [*parent.children(), parent]
        try:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.suspend()
            yield
        finally:
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.resume()

    @contextmanager
    def running(self):
        try:
            self.start()
            yield self
        finally:
            if self._process:
                self.stop()


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@contextmanager
def unprivileged_folder():
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, "nobody")
        yield folder


@contextmanager
def postgresql(*settings):
    psycopg = pytest.importorskip("psycopg")

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with unprivileged_folder() as folder:
        Path(folder, "password").write_text(PASSWORD)
        setup = [program("initdb"), "-N", "--no-locale", "-E", "UTF8", "-U", "ann", "-A", "scram-sha-256"]
        subprocess.run([*setup, "--pwfile", "password", "d"], check=True, capture_output=True, cwd=folder, **USER)
        port = free_port()
        url = f"postgresql://ann:{PASSWORD}@127.0.0.1:{port}/postgres"
        command = [program("postgres"), "-D", "d", "-h", "127.0.0.1", "-p", str(port), "-k", "", *settings]
        # SIGQUIT ends it with no checkpoint, so each start is a recovery from a crash.
        with Server(url, command, folder, answers, signal.SIGQUIT, **USER).running() as server:
            yield server


def journal_line(url, schema, grace="1h"):
    url += f"{'&' if '?' in url else '?'}connect_timeout=120&application_name={schema}"
    return f'journal: {{url: "{url}", schema: {schema}, grace: {grace}}}\n'


def store_line(url, folder):
    patient = {"connect_timeout": 120, "read_timeout": 120, "retries": {"total_max_attempts": 3}}
    options = {"endpoint_url": url, "key": "ann", "secret": SECRET, "config_kwargs": patient}
    return f"store: {{url: s3://releases/{folder}, options: {json.dumps(options)}}}\n"


def drop_schema(url, name):
    """A reader that still polls the journal can deadlock with this."""
    import psycopg

    def dropped():
        with suppress(psycopg.errors.DeadlockDetected), psycopg.connect(url) as connection:
            return connection.execute(f"drop schema if exists {name} cascade")

    until(dropped)


def s3_client(url):
    s3fs = pytest.importorskip("s3fs")
    once = {"retries": {"total_max_attempts": 1}}
    client = s3fs.S3FileSystem(endpoint_url=url, key="ann", secret=SECRET, config_kwargs=once, use_listings_cache=False)
    client.retries = 1
    return client


@contextmanager
def s3():
    pytest.importorskip("s3fs")

    def answers():
        with suppress(Exception), socket.create_connection(("127.0.0.1", ports["s3.port"])):
            client = s3_client(url)
            client.makedirs("releases", exist_ok=True)
            client.pipe_file("releases/probe", b"first")  # storage that is warming up takes this one, and no more
            client.pipe({f"releases/probe{number}": b"ready" for number in range(8)})
            return client.cat_file("releases/probe7") == b"ready"

    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    url = f"http://127.0.0.1:{ports['s3.port']}"
    with tempfile.TemporaryDirectory() as folder:
        account = {"name": "ann", "credentials": [{"accessKey": "ann", "secretKey": SECRET}], "actions": ["Admin"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [account]}))
        storage = [
            *(program("weed"), "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.raftHashicorp", "-master.electionTimeout=1s"),
            *("-master.volumeSizeLimitMB=4096", "-volume.max=32", "-volume.minFreeSpace=0"),
            *("-filer", f"-filer.localSocket={folder}/filer.sock"),
            *(f"-{name}={port}" for name, port in ports.items() if not name.startswith("s3")),
        ]
        one_volume = os.environ | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # so that no write waits for a further one
        # The S3 server is a process of its own, since the storage behind it takes 15 s to warm up.
        gateway = [
            *(program("weed"), "s3", "-ip.bind=127.0.0.1", "-config=s3.json", f"-localSocket={folder}/s3.sock"),
            *(f"-port={ports['s3.port']}", f"-port.grpc={ports['s3.port.grpc']}", "-port.iceberg=0"),
            f"-filer=127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}",
        ]
        with (
            Server(None, storage, folder, lambda: True, env=one_volume).running(),
            Server(url, gateway, folder, answers).running() as server,
        ):
            yield server
