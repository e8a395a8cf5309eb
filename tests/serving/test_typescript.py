"""The TypeScript client, packed and installed as its docs say, against a real reader."""

import json
import os
import shutil
import subprocess

import pytest

from packhouse import __version__
from tests.serving.callers import token
from tests.serving.test_mcp import MORE
from tests.store import CONFIG, FILES
from tests.support import REPOSITORY, Site, program, serving

SOURCE = REPOSITORY / "clients" / "typescript"


def test_the_package_has_the_projects_version():
    assert json.loads((SOURCE / "package.json").read_text())["version"] == __version__


@pytest.mark.install
def test_an_application_compiles_against_the_packed_client_and_runs(tmp_path):
    npm, node = program("npm"), program("node")
    package, application = tmp_path / "clients" / "typescript", tmp_path / "application"
    shutil.copytree(SOURCE, package, ignore=shutil.ignore_patterns("node_modules", "dist", "*.tgz"))
    shutil.copytree(REPOSITORY / "docs", tmp_path / "docs")
    shutil.copytree(SOURCE / "test", application)
    (application / "package.json").write_text('{"type": "module"}')
    install, tools = [npm, "install", "--no-audit", "--no-fund"], package / "node_modules" / ".bin"
    subprocess.run(install, cwd=package, check=True)
    subprocess.run([npm, "pack"], cwd=package, check=True)
    subprocess.run([*install, *package.glob("*.tgz"), "@types/node@20"], cwd=application, check=True)

    site = Site.built(tmp_path / "site", CONFIG + MORE, FILES, "2024-02-01")
    with serving(site) as http:
        (application / "served.json").write_bytes(http.get("/openapi.json").content)
        subprocess.run([tools / "openapi-typescript", "served.json", "-o", "served.ts"], cwd=application, check=True)
        compiler = [tools / "tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "agent.test.ts"]
        subprocess.run(compiler, cwd=application, check=True)
        callers = {"SUPPORT": token(site, scope="events:write"), "STRANGER": token(site, roles="nobody")}
        environment = os.environ | callers | {"READER": str(http.base_url)}
        subprocess.run([node, "--test", "agent.test.js"], cwd=application, env=environment, check=True)
