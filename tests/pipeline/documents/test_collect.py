import json
import os
import subprocess
import sys
import unicodedata
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from packhouse.core import times
from packhouse.errors import DataError, PackhouseError
from packhouse.pipeline.documents import collect
from tests.pipeline.documents.stages import collected, folder, passages
from tests.support import make_workspace, write

POLICY = (
    "---\ntitle: Returns\neffective_from: 2025-03-01\nregion: 007\n---\n\nReturn goods within 30 days.\n\n退货须知。\n"
)


def at(*parts):
    return times.to_micros(datetime(*parts, tzinfo=UTC))


def rows(root, columns, settings="key: id, title: title, text: body"):
    pq.write_table(pa.table(columns), root / "faq.parquet")
    config = "access: {default: everyone}\nmask: [email]\nsources: {faq: {path: faq.parquet}}\n"
    config += f"documents: {{c: {{source: faq, {settings}}}}}"
    return make_workspace(root, config), {"faq": str(root / "faq.parquet")}


def test_a_file_gives_its_id_title_date_and_access_columns(tmp_path):
    settings = "access: {any: ['region:{region}', 'team:{team}']}"
    name = unicodedata.normalize("NFD", "eu/résumé.md")
    workspace = folder(tmp_path, {name: POLICY}, settings, "timezone: Asia/Shanghai")
    assert collected(workspace) == [
        {
            "id": "doc:c/eu/résumé.md",
            "collection": "c",
            "document": "eu/résumé.md",
            "edition": "",
            "title": "Returns",
            "text": "Return goods within 30 days.\n\n退货须知。",
            "effective_from": at(2025, 2, 28, 16),
            "record": '{"region":"007"}',
        }
    ]


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (POLICY.encode("utf-8-sig"), "utf-8"),
        (POLICY.replace("\n", "\r\n").encode(), "utf-8"),
        (POLICY.replace("\n", "\r").encode(), "utf-8"),
        (("\n\n" + POLICY.replace("\n", "  \n")).encode(), "utf-8"),
        (POLICY.replace("2025-03-01", "2025/3/1").replace("effective_from", "Effective-From").encode(), "utf-8"),
        (POLICY.replace("2025-03-01", "2025年3月1日").encode("gb18030"), "gb18030"),
        (POLICY.replace(" ", "\u00a0").encode(), "utf-8"),
        (POLICY.encode("utf-16"), "utf-16"),
    ],
)
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, content, encoding):
    clean = folder(tmp_path / "clean", {"a.md": POLICY})
    saved = folder(tmp_path / "saved", {"a.md": content}, f"encoding: {encoding}")
    assert collect(saved, {}).digest == collect(clean, {}).digest


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no folder"),
        ({"a.txt": "退货须知".encode("gb18030")}, "a.txt: .*`encoding`"),
        ({"a.txt": "Returns".encode("utf-16-le")}, "a.txt: .*`encoding`"),
        ({"a.md": "---\neffective_from: 01/02/2025\n---\nText"}, "a.md: .*'01/02/2025'"),
        ({"a.md": "---\nauthor: A\ntitle: Returns: how\n---\nText"}, "a.md: line 3"),
        ({"a.md": "---\ntitle: [a, b]\n---\nText"}, "a.md: .*one value"),
        ({"a.md": "---\neffective_from: 2030-01-01\n\nText"}, "a.md: .*never ends"),
        ({"a.pdf": b"%PDF-1.4 cut", "b.docx": b"no zip", "c.md": "Fine."}, "a.pdf: .*Save it.*\n.*b.docx: .*Save it"),
        ({"a_2025-02-30.md": "Text"}, "a_2025-02-30.md: .*does not exist"),
        ({"a(2024-01-05).md": "One.", "a_20240105.txt": "Two."}, ".*both the document 'a'"),
        ({"a(2024-01-05).md": "One.", "a.md": "Two."}, ".*both the document 'a'"),
    ],
)
def test_every_bad_file_is_named_with_its_fault(tmp_path, files, message):
    with pytest.raises(DataError, match=f"documents.c: {message}"):
        collect(folder(tmp_path, files, "dated: true"), {})


def test_a_huge_file_is_refused(tmp_path):
    workspace = folder(tmp_path, {"big.txt": ""})
    os.truncate(tmp_path / "docs/big.txt", 100 * 2**20 + 1)
    with pytest.raises(DataError, match=r"big\.txt: it is over the limit of 100 MiB"):
        collect(workspace, {})


def test_files_passed_over_are_named_unless_hidden_or_excluded(tmp_path):
    names = ["a.md", "B.TXT", ".a.md", ".git/a.md", "~$a.docx", "drafts/x/a.md", "x/old (1).md", "x/a.xlsx"]
    files = dict.fromkeys(names, "Text.") | {"empty.md": "<!-- to do -->"}
    workspace = folder(tmp_path, files, "exclude: [drafts/, '**/old*', typo.md]")
    write(tmp_path, {"secret.md": "Secret."})
    (tmp_path / "docs/out.md").symlink_to(tmp_path / "secret.md")
    (tmp_path / "docs/loop").symlink_to(tmp_path / "docs")
    (tmp_path / "docs/in.md").symlink_to(tmp_path / "docs/a.md")
    assert [row["document"] for row in collected(workspace)] == ["B.TXT", "a.md", "in.md"]
    named = [warning.rpartition(": ")[2] for warning in collect(workspace, {}).warnings]
    assert named == ["x/a.xlsx", "loop, out.md", "typo.md", "empty.md"]


def test_the_workspace_as_a_collection_leaves_its_state_out(tmp_path):
    workspace = folder(tmp_path, {"a.md": "Text."}, path=".")
    write(tmp_path, {".packhouse/note.md": "State."})
    (tmp_path / "link").symlink_to(tmp_path / ".packhouse")
    assert [row["document"] for row in collected(workspace)] == ["docs/a.md"]


def test_dated_names_make_editions_of_one_document(tmp_path):
    names = ["公司法(2018-10-26).md", "公司法_20231229.txt", "x/2024-01-05 terms.md", "plain.md"]
    workspace = folder(tmp_path, dict.fromkeys(names, "Text."), "dated: true")
    assert [(row["document"], row["edition"], row["effective_from"]) for row in collected(workspace)] == [
        ("plain", "", None),
        ("x/terms", "2024-01-05", at(2024, 1, 5)),
        ("公司法", "2018-10-26", at(2018, 10, 26)),
        ("公司法", "2023-12-29", at(2023, 12, 29)),
    ]
    assert collect(workspace, {}).counts == {"c": 3}


def test_rows_become_documents(tmp_path):
    columns = {"a": ["x|y", "z", "z"], "b": [1, 2, 2], "title": ["Q", None, None], "team": ["ops", None, None]}
    columns["body"] = ["Ask li@example.com", "No.", "No."]
    found = collected(*rows(tmp_path, columns, "key: [a, b], title: title, text: body, access: {any: 'team:{team}'}"))
    assert [(row["id"], row["title"], row["text"], json.loads(row["record"])) for row in found] == [
        ("doc:c/x\\|y|1", "Q", "Ask ***", {"team": "ops"}),
        ("doc:c/z|2", "", "No.", {}),
    ]


@pytest.mark.parametrize(("keys", "message"), [(["7", "7"], "the key '7'"), (["7", None], "row 2 of faq has no id")])
def test_a_repeated_or_missing_key_is_named(tmp_path, keys, message):
    with pytest.raises(DataError, match=message):
        collect(*rows(tmp_path, {"id": keys, "title": ["", ""], "body": ["One.", "Two."]}))


def test_a_row_is_split_only_at_headings(tmp_path):
    bodies = ["1. First thing.\n\n2. Second thing.\n\n第三条 其他。", "## A\nOne.\n## B\nTwo."]
    found = passages(*rows(tmp_path, {"id": ["p", "q"], "title": ["P", "Q"], "body": bodies}))
    assert [passage["text"] for passage in found] == [bodies[0], "One.", "Two."]


def test_no_collections_give_an_empty_file(tmp_path):
    workspace = make_workspace(tmp_path, "access: {default: everyone}")
    assert pq.read_schema(collect(workspace, {}).file).field("effective_from").type == pa.timestamp("us", "UTC")
    assert passages(workspace) == []


def test_only_what_changed_is_parsed(tmp_path):
    folder(tmp_path, {"a.html": "<p>One.</p>", "b.md": "Two."})
    script = (
        "import sys; from packhouse.pipeline.documents.collect import collect;"
        "from packhouse.config import Workspace;"
        "print(collect(Workspace.open(sys.argv[1]), {}).digest,"
        "*sorted({'bs4', 'markdown_it', 'pyarrow', 'duckdb'} & set(sys.modules)))"
    )

    def run():
        return subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).split()

    first, second = run(), run()
    assert first[1:] == ["bs4", "markdown_it", "pyarrow"]
    assert second == first[:1]
    before = (tmp_path / "docs/b.md").stat()
    write(tmp_path, {"docs/b.md": "Six."})
    os.utime(tmp_path / "docs/b.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    third = run()
    assert third[0] != first[0]
    assert third[1:] == ["markdown_it", "pyarrow"]


def test_a_new_mask_leaves_the_value_in_no_file_of_the_state(tmp_path):
    files = {"a.md": "# Ask li@example.com\n\n" + "Write to li@example.com for help. " * 30}

    def stored():
        return b"".join(path.read_bytes() for path in (tmp_path / ".packhouse").rglob("*") if path.is_file())

    passages(folder(tmp_path, files))
    assert b"li@example.com" in stored()
    assert "example" not in str(passages(folder(tmp_path, files, more="mask: [email]")))
    assert b"li@example.com" not in stored()


def test_a_row_that_holds_html_is_read_as_a_page(tmp_path):
    body = "<h2>Cause</h2><p>A stale&nbsp;<b>cookie</b>.</p><h2>Fix</h2><ol><li>Ask a@example.com</li></ol>"
    found = passages(*rows(tmp_path, {"id": ["1", "2"], "title": ["E42", "Tags"], "body": [body, "<p> opens one."]}))
    assert [(row["headings"], row["text"]) for row in found] == [
        (["Cause"], "A stale **cookie**."),
        (["Fix"], "1. Ask ***"),
        ([], "<p> opens one."),
    ]


@pytest.mark.parametrize(
    ("path", "found"),
    [("docs/a [1].md", ["a [1].md"]), ("docs/*.md", ["a [1].md"]), ("docs/**/*.md", ["a [1].md", "eu/c.md"])],
)
def test_a_path_may_be_one_file_or_a_glob(tmp_path, path, found):
    workspace = folder(tmp_path, {"a [1].md": "A.", "b.txt": "B.", "eu/c.md": "C.", "d.png": "D"}, path=path)
    assert [row["document"] for row in collected(workspace)] == found
    assert collect(workspace, {}).warnings == []


def test_a_damaged_cache_is_named(tmp_path):
    collect(workspace := folder(tmp_path, {"a.md": "A."}), {})
    for file in workspace.state.cache.rglob("*.sqlite"):
        file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(PackhouseError, match=r"cache/documents.* Delete it"):
        collect(workspace, {})
