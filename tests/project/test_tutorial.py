import contextlib
import re
import shlex
from threading import Thread

from click.testing import CliRunner
from werkzeug.serving import make_server

from packhouse.cli import main
from packhouse_online import create_app
from tests.support import REPOSITORY, write

TUTORIAL = (REPOSITORY / "docs/tutorial.md").read_text()
FILES = dict(re.findall(r"(?s)`([\w./]+)`:\n\n```\w+\n(.*?)```", TUTORIAL))


def block(language):
    [text] = re.findall(rf"(?s)```{language}\n(.*?)```", TUTORIAL)
    return text


def run(verb):
    """Run the tutorial's one command with this verb, in the current folder."""
    [command] = re.findall(rf"(?m)(?:^|^\$ |\$\()packhouse ({verb}\b[^)\n]*)", TUTORIAL)
    return CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)


def without_build_times(pack):
    return re.sub(r" [-\d]+T\d\d:\d\dZ", "", pack)


def test_the_tutorial_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {name: text for name, text in FILES.items() if name != "packhouse.yml"})
    assert "entities 2, relations 1, documents 1" in run("init").output
    write(tmp_path, FILES)
    assert run("build").exit_code == 0

    assert without_build_times(run("ask").stdout) == without_build_times(block("text"))
    hidden = run("pack")
    assert hidden.exit_code != 0 and hidden.output == block("console").split("\n", 1)[1]

    monkeypatch.setenv("TOKEN", run("token").stdout.strip())
    with contextlib.ExitStack() as stack:
        server = make_server("127.0.0.1", 0, create_app(tmp_path), threaded=True)
        Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        capsys.readouterr()
        exec(block("python").replace(":8000", f":{server.port}"), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", block("python"))
