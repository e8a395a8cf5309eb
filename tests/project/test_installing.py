"""`packhouse demo` from a wheel and from a git URL, in a new environment outside the checkout. These take minutes."""

import shlex
import subprocess
import sys
from zipfile import ZipFile

import pytest

from tests.support import REPOSITORY, running

pytestmark = pytest.mark.install


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.fixture(params=["wheel", "git"])
def requirement(request, tmp_path):
    if request.param == "git":
        return f"git+{REPOSITORY.as_uri()}"
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path / "dist", REPOSITORY], check=True)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    assert all(name.startswith("packhouse") for name in ZipFile(wheel).namelist())
    return wheel


def test_the_demo_builds_and_its_curl_line_fetches_a_pack(environment, requirement, tmp_path):
    pip = [environment / "pip", "--quiet"]
    subprocess.run([*pip, "uninstall", "--yes", "packhouse"], check=True)
    subprocess.run([*pip, "install", "--constraint", REPOSITORY / "constraints.txt", requirement], check=True)
    printed = tmp_path / "printed.txt"
    with printed.open("w") as out, running([environment / "packhouse", "demo"], cwd=tmp_path, stdout=out) as client:
        curl = next(line for line in printed.read_text().splitlines() if line.startswith("curl"))
        _, _, header, url = shlex.split(curl)
        headers = dict([header.split(": ")])
        pack = client.get(url, headers=headers)
        assert pack.status_code == 200 and "Shipment:SH-5072" in pack.text and pack.text in printed.read_text()
        found = client.get("/v1/search", params={"q": "能改地址吗"}, headers=headers).json()["results"]
        assert "修改收货地址" in found[0]["text"]
