import gzip
import os
import shutil
from unittest import mock

import pytest

from packhouse.errors import DataError
from packhouse.pipeline.land import land, line_breaks
from tests.pipeline.land.landing import column, land_file, workspace
from tests.support import REPOSITORY, Site

CSV = 'id,note,total\n1,"a\nb",300\r\n2,c,1250\n'
JSONL = '{"id": 1, "total": 300}\n{"id": 2, "total": 1250}\n'


@pytest.mark.parametrize("path, whole", [("s.csv", CSV), ("s.jsonl", JSONL)], ids=["csv", "jsonl"])
def test_a_cut_at_any_byte_inside_a_line_is_refused(tmp_path, path, whole):
    land_file(tmp_path, whole, path=path)
    for end in range(1, len(whole)):
        if whole[end - 1] not in "\r\n":
            with pytest.raises(DataError, match="cut off"):
                land_file(tmp_path, whole[:end], path=path)


def test_it_is_remembered_past_an_empty_delivery_and_without_the_landed_copies(tmp_path):
    for content in (CSV, ""):
        land_file(tmp_path, gzip.compress(content.encode()), path="s.csv.gz")
    shutil.rmtree(tmp_path / ".packhouse/landed")
    with pytest.raises(DataError, match=r"earlier deliveries did.*sources\.s\.last_line_break: optional"):
        land_file(tmp_path, gzip.compress(CSV[:-3].encode()), path="s.csv.gz")


def test_a_whole_file_with_no_last_line_break_has_a_way_on(tmp_path):
    land_file(tmp_path, CSV)
    assert column(land_file(tmp_path, CSV[:-1], last_line_break="optional"), "total") == ["300", "1250"]
    assert column(land_file(tmp_path, CSV + "3,d,7"), "total") == ["300", "1250", "7"]
    with pytest.raises(DataError, match="requires one"):
        land_file(tmp_path, None, last_line_break="required")


def test_a_new_file_of_a_glob_is_held_against_the_earlier_ones(tmp_path):
    sources = {"s": {"path": "in/*.csv"}}
    land(workspace(tmp_path, {"in/1.csv": CSV}, sources))
    with pytest.raises(DataError, match=r"in/2\.csv: .*cut off"):
        land(workspace(tmp_path, {"in/2.csv": CSV[:-3]}, sources))


@pytest.mark.parametrize("has_copies", [True, False])
def test_after_an_upgrade_a_changed_file_must_end_its_last_line(tmp_path, has_copies):
    site = Site.unpacked(REPOSITORY / "tests/project/stored/format-1.tar.xz", tmp_path)
    file = tmp_path / "orders.csv"
    whole, built_at = file.read_text(), file.stat().st_mtime_ns
    file.write_text(whole.rstrip())
    if has_copies:  # as 0.2.0 left them, from an exporter that writes no last line break
        with mock.patch.object(line_breaks, "built_without_record", return_value={}):
            land(site.workspace())
    else:
        shutil.rmtree(site.state.landed, ignore_errors=True)
        os.utime(file, ns=(built_at, built_at))
    record = site.state.folder / "line-breaks.json"
    record.unlink(missing_ok=True)
    rows = land(site.workspace())["orders"].rows  # the file has not changed
    record.unlink()
    file.write_text(whole.rstrip()[:-1])
    os.utime(file, ns=(2**62, 2**62))
    if not has_copies:
        shutil.rmtree(site.state.landed)
    for _ in range(2):
        with pytest.raises(DataError, match=r"may be cut off.*0\.2\.0.*last_line_break: optional"):
            land(site.workspace())
    file.write_text(whole)
    assert land(site.workspace())["orders"].rows == rows
