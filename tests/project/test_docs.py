import json
import re
import shlex
import subprocess
import sys
from threading import Thread

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML
from werkzeug.serving import make_server

from docs.generate import FOLDER
from packhouse.cli import example, main
from packhouse.config.schema import Config
from packhouse_online import create_app
from tests.support import REPOSITORY, Site

PAGES = [REPOSITORY / "README.md", *sorted(FOLDER.glob("*.md"))]


def test_the_reference_is_current(tmp_path):
    subprocess.run([sys.executable, "-m", "docs.generate", tmp_path], cwd=REPOSITORY, check=True)
    written = {page.name: page.read_text() for page in tmp_path.iterdir()}
    assert len(written) == 5
    assert written == {name: (FOLDER / name).read_text() for name in written}, "run `python -m docs.generate`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_a_page_names_exists(page):
    for name, rest in re.findall(r"(?m)(?:^|`|\$\()packhouse ([a-z]+)\b([^`\n|#)]*)", page.read_text()):
        known = {option for one in main.commands[name].params for option in (*one.opts, *one.secondary_opts)}
        assert set(re.findall(r"(?<= )--[a-z-]+", rest)) <= known | {"--help"}, (name, rest)


def test_the_schema_takes_every_example_and_refuses_a_slip():
    editor = Draft202012Validator(Config.model_json_schema())
    texts = [path.read_text() for path in REPOSITORY.glob("examples/*/packhouse.yml")]
    texts += [text for page in PAGES for text in re.findall(r"(?s)```yaml\n(.*?)```", page.read_text())]
    examples = [json.loads(json.dumps(YAML(typ="safe").load(text), default=str)) for text in texts]
    mappings = [one for one in examples if isinstance(one, dict) and one.keys() <= Config.model_fields.keys()]
    assert len(mappings) > 15
    for mapping in mappings:
        assert [error.json_path for error in editor.iter_errors({"access": {"default": "everyone"}} | mapping)] == []
    assert not editor.is_valid({"access": {"default": "anyone"}})
    assert not editor.is_valid({"access": {"default": "everyone"}, "sources": {"a": {"file": "a.csv"}}})


def test_the_commands_and_the_agent_in_the_guides_run(tmp_path, monkeypatch):
    example.unpack(tmp_path)
    site, text = Site(tmp_path), "".join((FOLDER / name).read_text() for name in ("engineers.md", "analysts.md"))
    commands = re.findall(r"(?m)^packhouse (.*)", text)
    assert len(commands) > 10
    for command in commands:
        result = site.cli(*shlex.split(command, comments=True))
        assert result.exit_code == 0 and result.stdout, (command, result.output)

    guide = (FOLDER / "agents.md").read_text()
    [claims] = re.findall(r"packhouse token -w packhouse-demo (.*)\)", guide)
    monkeypatch.setenv("TOKEN", site.cli("token", *claims.split()).stdout.strip())
    server, names = make_server("127.0.0.1", 0, create_app(tmp_path), threaded=True), {}
    Thread(target=server.serve_forever, daemon=True).start()
    try:
        exec(re.findall(r"(?s)```python\n(.*?)```", guide)[0].replace(":8000", f":{server.port}"), names)
    finally:
        server.shutdown()
    assert "Shipment:SH-5072" in names["pack"].text and names["report"].cited == ["Order:1072"]


def test_the_mapping_in_the_engineers_guide_builds_on_the_examples_files(tmp_path):
    example.unpack(tmp_path)
    [mapping] = re.findall(r"(?s)```yaml\n(.*?)```", (FOLDER / "engineers.md").read_text())
    site = Site.built(tmp_path, mapping + "embedding: none\n")
    assert site.data("Order:1072", customer_id="C02")["status"] == "paid"
