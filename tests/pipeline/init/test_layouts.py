"""`init` on tables that are not one header with rows below it."""

import json

from packhouse.config import Workspace
from packhouse.pipeline.land import land
from tests.pipeline.init.test_init import edges, follow, init, init_files
from tests.pipeline.land.landing import save_workbook
from tests.pipeline.land.test_lakes import stock, write_parquet
from tests.pipeline.land.test_sheets import SITES, STAFF
from tests.support import DATA, Site, needs_data, write


def counts(root):
    return {name: landed.rows for name, landed in land(Workspace.open(root)).items()}


def test_a_file_with_no_header_keeps_its_first_record(tmp_path):
    drafted, config = init_files(tmp_path, {"nuts.csv": "".join(f"{n},Nut {n},2025-03-{n}\n" for n in range(10, 19))})
    assert counts(tmp_path) == {"nuts": 9}
    assert config.entities["Nut"].key == ("column_1",)
    assert any("no header" in doubt for doubt in drafted["unsure"])


def test_two_tables_on_one_sheet_become_two_sources(tmp_path):
    save_workbook(tmp_path / "office.xlsx", sheet=[*STAFF, ["e3", "Cy", 4], [], *SITES])
    init(tmp_path, tmp_path)
    assert list(counts(tmp_path).values()) == [3, 2]


def test_a_lake_is_mapped_by_its_tables_and_not_by_its_files(tmp_path):
    lake = tmp_path / "lake"
    stock(lake / "stock")
    for number, file in enumerate(["visits/part-0", "visits/part-1", "visits/_temporary/0/part-2", "ice/data/a"]):
        write_parquet(lake / f"{file}.parquet", number)
    write(lake, {"ice/metadata/v1.metadata.json": "{}", "visits/_SUCCESS": ""})
    drafted, _ = init(tmp_path, lake)
    assert counts(tmp_path) == {"stock": 2, "visits": 2}
    assert any("Iceberg" in doubt for doubt in drafted["unsure"])
    init(tmp_path / "one", lake / "stock")
    assert counts(tmp_path / "one") == {"stock": 2}


def test_json_objects_keyed_by_id_are_tables_and_settings_are_not(tmp_path):
    files = {
        "teams.json": json.dumps({f"t{n}": {"title": f"Team {n}"} for n in range(3)}),
        "games.json": json.dumps({f"g{n}": {"game_id": f"g{n}", "team_id": f"t{n % 3}"} for n in range(5)}, indent=1),
        "settings.json": json.dumps({"log": {"level": 1}, "cache": {"size": 2}}, indent=1),
    }
    _, config = init_files(tmp_path, files)
    assert counts(tmp_path) == {"games": 5, "teams": 3}
    assert edges(config) == {("Game", "team_id", "Team")}


@needs_data("tau-retail")
def test_tau_retail_builds_as_published(tmp_path):
    drafted, config = init(tmp_path, DATA / "tau-retail")
    assert [edge for edge in edges(config) if {edge[0], edge[-1]} == {"Order", "User"}] == [
        ("Order", "user_id", "User")
    ]
    assert not any(source.sql for name, source in config.sources.items() if not name.startswith("tasks"))
    follow(tmp_path, drafted)
    pack = Site(tmp_path).fragments("Order:#W2611340", roles="staff")
    assert pack.keys() > {"User:james_li_5688", "OrderItem:#W2611340|2", "Product:8310926033", "Product:4794339885"}
    assert [counts(tmp_path)[name] for name in ("orders", "users", "products")] == [1000, 500, 50]
