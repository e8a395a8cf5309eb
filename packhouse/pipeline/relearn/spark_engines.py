"""Running the job of `spark_jobs/` on the engine that `spark:` names."""

import json
import os
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from packhouse import bundled
from packhouse.config import Workspace
from packhouse.config.causes import Spark
from packhouse.core.files import digest
from packhouse.errors import ConfigError, PackhouseError

if TYPE_CHECKING:
    from pyspark.sql.connect.client import ChannelBuilder

JOB = bundled("spark_jobs") / "relearn_causes.py"


class CountRequest(NamedTuple):
    """One entry of the job's QUESTIONS file. The job stands alone, so the two share the format and no code."""

    log: str
    within_us: int
    lookback_us: int | None
    effect: str | None
    by: str | None


def run_job(workspace: Workspace, events: Path, questions: Sequence[CountRequest]) -> bytes:
    """Run the job, and return the content of its ANSWERS file."""
    spark = workspace.config.spark
    with _staged(workspace, events) as staged:
        asked, answers = staged.with_name("questions.json"), staged.with_name("answers.json")
        asked.write_text(json.dumps([question._asdict() for question in questions]))
        if spark.engine == "Apache Spark":
            _submit(workspace, staged, asked, answers)
        elif spark.remote:
            _connect(spark, _remote(spark.remote), staged, asked, answers)
        else:
            with _sail() as channel:
                _connect(spark, channel, staged, asked, answers)
        return answers.read_bytes()


@contextmanager
def _staged(workspace: Workspace, events: Path) -> Iterator[Path]:
    """Put the events in a folder of their own, since Spark would read special characters in the workspace's path as a
    glob.
    """
    if not workspace.config.spark.staging:
        with tempfile.TemporaryDirectory(prefix="packhouse-relearn-") as folder:
            link = Path(folder, "events.parquet")
            link.symlink_to(events.resolve())
            yield link
        return
    shared = workspace.root / workspace.config.spark.staging
    if not shared.is_dir():
        raise ConfigError(f"spark.staging: there is no folder {shared}. Create it, or mount it.")
    prefix = f"packhouse-relearn-{digest(str(workspace.root))[:8]}-"
    for left_by_a_killed_build in shared.glob(f"{prefix}*"):
        shutil.rmtree(left_by_a_killed_build)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=shared) as folder:
        shutil.copymode(shared, folder)  # The cluster may run as another user.
        yield shutil.copyfile(events, Path(folder, "events.parquet"))


@contextmanager
def _sail() -> Iterator["ChannelBuilder"]:
    """Start Sail in a subprocess, behind a Unix socket that only this user can open."""
    import grpc
    from pyspark.sql.connect.client import ChannelBuilder

    class UnixChannel(ChannelBuilder):  # type: ignore[misc]
        host = "localhost"

        def toChannel(self) -> grpc.Channel:
            # gRPC would send even a local call through the proxy that the environment names.
            options = [*self.GRPC_DEFAULT_OPTIONS, ("grpc.enable_http_proxy", 0), ("grpc.default_authority", self.host)]
            return grpc.insecure_channel(f"unix:{quote(path)}", options)

    with tempfile.TemporaryDirectory(prefix="packhouse-") as folder:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(path := f"{folder}/sail")
            listener.listen()
            process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).with_name("private_sail.py"), str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env={"RUST_LOG": "error", **os.environ},
            )
        with process:  # closing its input ends it
            yield UnixChannel()


def _remote(address: str) -> "ChannelBuilder":
    from pyspark.errors import PySparkException
    from pyspark.sql.connect.client import DefaultChannelBuilder

    try:
        return DefaultChannelBuilder(address)
    except (PySparkException, ValueError):
        # The library's message quotes the address, which may hold a token.
        raise ConfigError("spark.remote: write sc://HOST:PORT, or sc://HOST:PORT/;use_ssl=true;token=...") from None


def _connect(spark: Spark, channel: "ChannelBuilder", events: Path, questions: Path, answers: Path) -> None:
    from pyspark.errors import PySparkException
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    # Not through the builder, which would take over the process's default session.
    session = SparkSession(channel)
    # The default policy waits ten minutes for a server that is down.
    session.client.set_retry_policies([DefaultPolicy(max_retries=4)])
    try:
        for name, value in _properties(spark).items():
            session.conf.set(name, value)
        runpy.run_path(str(JOB))["run"](session, f"file://{events}", questions, answers)
    except PySparkException as error:
        raise _failure(spark, str(error).partition("JVM stacktrace")[0]) from error
    finally:
        session.stop()


def _submit(workspace: Workspace, events: Path, questions: Path, answers: Path) -> None:
    """Run the job with spark-submit in a subprocess, so that the JVM ends with the job."""
    spark, environment = workspace.config.spark, dict(os.environ)
    command = list(spark.submit)
    if not command:
        import pyspark

        if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
            raise ConfigError("spark.master: Apache Spark needs Java 17 or later. Install it, or remove `spark`.")
        command = [str(Path(pyspark.__file__).parent / "bin" / "spark-submit")]
        environment |= {"SPARK_HOME": str(Path(pyspark.__file__).parent), "PYSPARK_DRIVER_PYTHON": sys.executable}
    properties = {"spark.ui.enabled": "false"}
    if spark.master:
        command += ["--master", spark.master]
        if spark.master.startswith(("local", "spark://127.0.0.1:", "spark://localhost:")):
            properties |= {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
            environment["SPARK_LOCAL_IP"] = "127.0.0.1"
        if spark.master.startswith("local"):  # Spark then makes a secret of its own, and asks it of every connection
            properties["spark.authenticate"] = "true"
    for name, value in (properties | _properties(spark)).items():
        command += ["--conf", f"{name}={value}"]
    command += [str(JOB), f"file://{events}", str(questions), str(answers)]
    try:
        done = subprocess.run(
            command, cwd=workspace.root, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
        )
    except OSError as error:
        raise ConfigError(f"spark.submit: cannot run {command[0]!r}: {error.strerror}. Give its full path.") from None
    if done.returncode or not answers.exists():
        lines = done.stdout.decode(errors="replace").splitlines()
        told = [line for line in lines if not line.startswith("\t") and " INFO " not in line]
        raise _failure(spark, "\n".join([*told[-15:], f"It ended with status {done.returncode} and no answers."]))


def _properties(spark: Spark) -> dict[str, str]:
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in spark.conf.items()}


def _failure(spark: Spark, output: str) -> PackhouseError:
    advice = "" if spark.engine == "Sail" else " Check `spark`, and that the cluster can read `spark.staging`."
    return PackhouseError(
        f"Relearning failed on {spark.engine}, and the weights are as before.{advice}\n{output.strip()}"
    )
