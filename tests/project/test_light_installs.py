"""The client and the reader, each installed from its own folder into a new environment."""

import os
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import grimp
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.serving.callers import token
from tests.support import REPOSITORY, running, serving

CLIENT, READER = REPOSITORY / "clients" / "python", REPOSITORY / "online"
ISOLATED = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
AGENT = """
import asyncio, sys
from packhouse.client import AsyncClient, Client
from packhouse.errors import RequestError

url, token = sys.argv[1:]
print(Client(url, token).pack("Order:1").anchors, asyncio.run(AsyncClient(url).ask("order 2", token=token)).anchors)
try:
    Client(url, token).pack("Order:99")
except RequestError as error:
    print(error.status)
"""


class Environment:
    def __init__(self, folder):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        self.folder, self.python = folder, folder / "bin" / "python"

    def pip(self, *arguments):
        command = [sys.executable, "-m", "pip", "--python", self.python, "--quiet", *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=ISOLATED, text=True)

    def run(self, *arguments):
        return subprocess.run([self.python, *arguments], cwd=self.folder, env=ISOLATED, capture_output=True, text=True)

    def megabytes(self):
        return sum(path.lstat().st_size for path in self.folder.rglob("*")) / 1e6


def requirements(folder):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    return {
        *project["dependencies"],
        *(one for own in project.get("optional-dependencies", {}).values() for one in own),
    }


@pytest.mark.parametrize("folder", [CLIENT, READER], ids=["client", "reader"])
def test_a_light_install_asks_for_the_same_versions_as_the_full_one(folder):
    assert requirements(folder) <= requirements(REPOSITORY)


def test_the_reader_asks_for_every_library_that_serving_imports():
    graph = grimp.build_graph("packhouse", "packhouse_online", include_external_packages=True, cache_dir=None)
    entry_points = "packhouse_online", "packhouse_online.server", "packhouse.mcp.transports"
    modules = {module for one in entry_points for module in graph.find_upstream_modules(one)}
    libraries = {one for one in modules if not one.startswith("packhouse")} - sys.stdlib_module_names
    brought_by_others, only_for_builds = {"fsspec", "pydantic_core", "werkzeug"}, {"croniter", "pyarrow"}
    asked_for, providers = (
        {canonicalize_name(Requirement(one).name) for one in requirements(READER)},
        packages_distributions(),
    )
    missing = {one for one in libraries if asked_for.isdisjoint(map(canonicalize_name, providers.get(one, [one])))}
    assert missing <= brought_by_others | only_for_builds, "add them to online/pyproject.toml"


@pytest.mark.install
def test_the_client_is_small_and_outlasts_a_full_install_beside_it(built_store, tmp_path):
    environment = Environment(tmp_path)
    environment.pip("install", CLIENT)
    print(f"The client takes {environment.megabytes():.1f} MB.")
    assert environment.megabytes() < 15
    with serving(built_store) as http:

        def client_works():
            ran = environment.run("-c", AGENT, str(http.base_url), token(built_store))
            return (ran.stderr, ran.stdout) == ("", "['Order:1'] ['Order:2']\n404\n")

        def is_full():
            return environment.run("-c", "from packhouse import bundled").returncode == 0

        assert (client_works(), is_full()) == (True, False)
        environment.pip("install", "--no-deps", REPOSITORY)
        assert (client_works(), is_full()) == (True, True)
        environment.pip("uninstall", "--yes", "packhouse-client")
        assert (client_works(), is_full()) == (True, True)
        environment.pip("install", CLIENT)
        assert is_full()
        environment.pip("uninstall", "--yes", "packhouse")
        assert (client_works(), is_full()) == (True, False)


@pytest.mark.install
def test_the_reader_serves_with_no_batch_library(shop, tmp_path):
    environment, headers = Environment(tmp_path / "reader"), shop.headers(sub="ann", roles="support")
    environment.pip("install", READER)
    print(f"The reader takes {environment.megabytes():.0f} MB.")
    for library in ("dbt", "duckdb", "great_expectations", "pandas", "pyarrow", "pyspark", "torch"):
        assert "ModuleNotFoundError" in environment.run("-c", f"import {library}").stderr
    packhouse, options = environment.folder / "bin" / "packhouse", {"cwd": tmp_path, "env": ISOLATED}
    with running([packhouse, "serve", "-w", shop.root], **options) as http:
        pack = http.post("/v1/context", json={"query": "能改订单 1072 的地址吗"}, headers=headers).json()
        assert pack["anchors"] == ["Order:1072"]
        draft = {"trace": pack["trace"], "answer": "The total is 576 [1]."}
        assert http.post("/v1/verify", json=draft, headers=headers).json()["ok"] is False
        assert http.post("/v1/query", json={"type": "Order"}, headers=headers).json()["rows"]
        assert [http.get(path, headers=headers).status_code for path in ("/metrics", "/openapi.json")] == [200, 200]
    with running([packhouse, "mcp", "--http", "-w", shop.root], **options) as http:
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        assert "Example: " in http.post("/mcp", json=listing, headers=headers).text
    refused = environment.run("-m", "packhouse", "build", "-w", shop.root)
    assert (refused.returncode, "use the full install" in refused.stderr) == (2, True), refused.stderr
