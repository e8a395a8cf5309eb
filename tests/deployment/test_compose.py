"""No container is started: these check the files with Docker's and GitHub's own validators."""

import json
import shutil
import subprocess
import sys

import pytest

from packhouse.config import Workspace
from tests.support import REPOSITORY, program


@pytest.mark.services
def test_compose_needs_passwords_and_opens_only_loopback(tmp_path):
    shutil.copytree(REPOSITORY / "docker", tmp_path / "docker")
    shutil.copy(REPOSITORY / "docker-compose.yml", tmp_path)
    command, options = [program("docker-compose")], {"cwd": tmp_path, "env": {}, "capture_output": True, "text": True}
    assert "run docker/passwords.sh" in subprocess.run([*command, "config", "-q"], **options).stderr
    subprocess.run(["docker/passwords.sh"], cwd=tmp_path, check=True)
    passwords = (tmp_path / ".env").read_text()
    assert subprocess.run(["docker/passwords.sh"], cwd=tmp_path, capture_output=True).returncode
    assert (tmp_path / ".env").read_text() == passwords

    files = ["-f", "docker-compose.yml", "-f", "docker/tests.yml"]
    config = subprocess.run([*command, *files, "config", "--format", "json"], check=True, **options)
    for name, service in json.loads(config.stdout)["services"].items():
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        assert "healthcheck" in service or name in ("example", "reader")  # the reader's is in its image
        assert "build" in service or (service["user"] and service["image"].rpartition(":")[2][0].isdigit())


@pytest.mark.services
def test_the_workflows_pass_actionlint():
    subprocess.run([program("actionlint"), *(REPOSITORY / ".github/workflows").iterdir()], check=True)


def test_the_example_is_put_on_the_services_once(tmp_path, monkeypatch):
    for _ in range(2):
        subprocess.run([sys.executable, REPOSITORY / "docker/example.py"], cwd=tmp_path, check=True)
    for name in ("JOURNAL_URL", "ELASTIC_PASSWORD", "NEO4J_PASSWORD"):
        monkeypatch.setenv(name, "postgresql://postgresql/packhouse")
    config = Workspace.open(tmp_path).config
    assert config.journal and config.elasticsearch and config.neo4j and config.spark.engine == "Apache Spark"
