import gzip
import shutil

import pytest

from packhouse.errors import DataError
from packhouse.pipeline.land import land
from tests.pipeline.land.landing import column, land_file, workspace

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
