"""`init` on a dbt project, a database server's schemas, and lakes."""

import json
import os
import subprocess
import sys

import pytest

from packhouse.errors import ConfigError
from packhouse.pipeline.init import dbt_profile, dbt_selection, trial_landing
from tests.deployment.servers import SECRET, s3_client
from tests.pipeline.init.test_init import edges, follow, init, run
from tests.pipeline.land.landing import iceberg_stock
from tests.pipeline.land.test_remote import put_parquet, put_tables
from tests.pipeline.land.test_server import execute
from tests.support import write

# No name here suggests a key, a relation or a personal column, so only the project can say so.
PROJECT = {
    "dbt_project.yml": "{name: club, profile: club, models: {club: {marts: {+tags: [agent]}}}}",
    "profiles.yml": """
club:
  target: dev
  outputs:
    dev: {type: duckdb, path: "{{ env_var('CLUB_FILE', 'club.duckdb') }}", threads: 1}
""",
    "models/stg_people.sql": """
{{ config(materialized='table') }}
from (values ('x', 7, 'Tigger', 'club@example.com', {'kin': 'Roo'}),
    ('y', 8, 'Eeyore', 'desk@example.com', {'kin': 'Owl'}))
    as t(shelf, badge, known_as, email, extra)
""",
    "models/marts/people.sql": "select * from {{ ref('stg_people') }}",
    "models/marts/loans.sql": """
{{ config(materialized='table', schema='lending', alias='fct_loans') }}
from (values (1, 1, 7, 250, 1), (1, 2, 7, 90, 2), (2, 1, 8, 40, 3)) as t(batch, slot, holder, fee, partly)
""",
    "models/marts/passing.sql": "{{ config(materialized='ephemeral') }} select 1 as id",
    "macros/combination.sql": """
{% test unique_combination_of_columns(model, combination_of_columns) %}
select 1 from {{ model }} group by {{ combination_of_columns | join(', ') }} having count(*) > 1
{% endtest %}
""",
    "models/marts/marts.yml": """
models:
  - name: people
    description: "One member of the club.\\n\\nLoaded nightly."
    columns:
      - {name: shelf, data_tests: [unique]}
      - {name: badge, data_tests: [unique, not_null]}
      - {name: known_as, config: {meta: {contains_pii: true}}}
      - {name: email, config: {meta: {pii: false}}}
      - {name: extra, config: {tags: [pii]}}
  - name: loans
    data_tests:
      - unique_combination_of_columns: {arguments: {combination_of_columns: [batch, slot]}}
    columns:
      - {name: fee, description: "In cents, as ${FEE} was"}
      - {name: partly, data_tests: [{unique: {config: {where: "batch = 1"}}}]}
      - name: holder
        data_tests: [{relationships: {arguments: {to: "ref('people')", field: badge}}}]
""",
}


def dbt(project, *arguments):
    quiet = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DO_NOT_TRACK": "1", "DBT_PROFILES_DIR": str(project)}
    command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", *arguments]
    done = subprocess.run(command, cwd=project, env=os.environ | quiet, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    write(project := tmp_path_factory.mktemp("club"), PROJECT)
    dbt(project, "build")
    return project / "target/manifest.json"


def test_a_dbt_project_gives_keys_relations_descriptions_and_personal_fields(manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("DBT_PROFILES_DIR", str(manifest.parents[1]))
    drafted, config = init(tmp_path, "--dbt", manifest, "--select", "tag:agent")
    assert {one.table for one in config.sources.values()} == {"main.people", "main_lending.fct_loans"}
    assert {one.path for one in config.sources.values()} == {f"../{manifest.parents[1].name}/club.duckdb"}
    person, loan = config.entities["Person"], config.entities["Loan"]
    assert (person.key, loan.key) == (("badge",), ("batch", "slot"))
    assert edges(config) == {("Loan", "holder", "Person")}
    assert (person.description, loan.descriptions) == ("One member of the club.", {"fee": "In cents, as $ {FEE} was"})
    assert set(person.restricted) == {"known_as", "extra"}
    assert any("ephemeral" in doubt and "passing" in doubt for doubt in drafted["unsure"])
    pack = follow(tmp_path, drafted)
    assert "250" in pack and "shelf=x" in pack and "Tigger" not in pack and "Roo" not in pack


@pytest.mark.parametrize(
    "selector, models",
    [
        ("+people", "people stg_people"),
        ("stg_people+1 loans", "loans people stg_people"),
        ("path:models/marts,config.materialized:table", "loans"),
        ("marts.p*", "passing people"),
    ],
)
def test_models_are_selected_as_in_dbt(manifest, selector, models):
    chosen = dbt_selection.select(json.loads(manifest.read_text()), [selector])
    assert sorted(name.split(".")[2] for name in chosen if name.startswith("model.")) == models.split()


def test_a_wrong_selection_or_manifest_names_the_cause(manifest, tmp_path):
    for arguments, said in [
        (["--dbt", manifest, "--select", "tag:agnet"], "tag:agent"),
        (["--dbt", manifest, "--select", "state:modified"], "no method 'state'"),
        (["--dbt", manifest.with_name("run_results.json")], "not a dbt manifest"),
        (["--dbt", tmp_path / "manifest.json"], "dbt parse"),
        (["--select", "orders"], "needs --dbt"),
        ([manifest.parents[1] / "club.duckdb", "--schema", "lending"], "main_lending"),
    ]:
        result = run("init", *arguments, "-w", tmp_path)
        assert result.exit_code == 2 and said in result.output, result.output


def test_a_postgresql_profile_becomes_a_url(tmp_path, monkeypatch):
    output = "{type: postgres, host: 127.0.0.1, user: ann, password: \"{{ env_var('PASS') }}\", dbname: shop}"
    write(tmp_path, {"dbt_project.yml": "profile: p", "profiles.yml": f"p: {{target: t, outputs: {{t: {output}}}}}"})
    monkeypatch.setenv("DBT_PROFILES_DIR", str(tmp_path))
    with pytest.raises(ConfigError, match="variable PASS"):
        dbt_profile.database_of(tmp_path / "target/manifest.json")
    monkeypatch.setenv("PASS", "a@b")
    assert dbt_profile.database_of(tmp_path / "target/manifest.json") == "postgresql://ann:a%40b@127.0.0.1:5432/shop"


@pytest.mark.services
def test_a_schema_is_drafted_with_views_comments_and_samples(postgresql, schema, tmp_path, monkeypatch):
    execute(
        postgresql.url.replace("://", "+psycopg://"),
        f"create schema {schema}; set search_path = {schema}",
        "create table accounts (id int primary key, token_id uuid, tier text)",
        "insert into accounts select n, md5(n::text)::uuid, 'gold' from generate_series(1, 20000) n",
        "create table orders (id int primary key, account_id int, total int)",
        "insert into orders select n, 20001 - n, n from generate_series(1, 20000) n",
        "create view devices as select token_id as id, tier from accounts",
        "create materialized view refunds as select id as refund_id, id as order_id, md5(id::text)::uuid as device_id,"
        " total from orders where id > 19900",
        "comment on materialized view refunds is 'Money paid back'; comment on column orders.total is 'In cents'",
        "analyze",
    )
    monkeypatch.setattr(trial_landing, "SAMPLE_ROWS", 2000)
    monkeypatch.setenv("SHOP_DB", postgresql.url)
    drafted, config = init(tmp_path, postgresql.url, "--schema", schema)
    assert set(config.sources) == {"accounts", "orders", "devices", "refunds"}
    # No sample has both ends of these, so the server was asked.
    assert edges(config) >= {
        ("Order", "account_id", "Account"),
        ("Refund", "order_id", "Order"),
        ("Refund", "device_id", "Device"),
    }
    assert config.entities["Order"].descriptions == {"total": "In cents"}
    assert config.entities["Refund"].description == "Money paid back"
    assert "Device: the key is unique in a sample of 2,000 rows. A build checks all." in drafted["unsure"]
    drafted, config = init(tmp_path / "all", postgresql.url)
    assert "refunds" not in config.sources and any("--views" in doubt for doubt in drafted["unsure"])


@pytest.mark.services
def test_a_dbt_project_is_read_from_the_server_that_is_named(manifest, postgresql, schema, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_DB", postgresql.url)
    execute(
        postgresql.url.replace("://", "+psycopg://"),
        f"create schema {schema}; set search_path = {schema}",
        "create view people as select * from (values ('x', 7, 'Tigger'), ('y', 7, 'Roo')) t(shelf, badge, known_as)",
    )
    write(tmp_path, {"manifest.json": manifest.read_text().replace('"schema": "main"', f'"schema": "{schema}"')})
    drafted, config = init(tmp_path, postgresql.url, "--dbt", tmp_path / "manifest.json", "--select=tag:agent")
    assert set(config.entities["Person"].restricted) == {"known_as"}
    assert any("'badge' is declared to be unique, but" in doubt for doubt in drafted["unsure"])
    assert any("no table 'main_lending.fct_loans'" in doubt for doubt in drafted["unsure"])


def test_an_iceberg_table_in_a_folder_is_one_source(tmp_path):
    iceberg_stock(tmp_path)
    _, config = init(tmp_path)
    assert [one.iceberg for one in config.sources.values()] == ["shop/stock"]


@pytest.mark.services
def test_an_address_is_drafted_without_its_secret(s3, tmp_path, monkeypatch):
    put_tables(s3, tmp_path, "drafted")
    client = s3_client(s3.url)
    for path, number in {"day=1/a.parquet": 1, "day=2/a.parquet": 2, "_temporary/0/a.parquet": 9}.items():
        put_parquet(client, f"drafted/visits/{path}", number)
    client.pipe_file("releases/drafted/notes.pdf", b"")
    monkeypatch.setenv("LAKE_SECRET", SECRET)
    monkeypatch.setenv("PACKHOUSE_STORAGE_KEY", "ann")
    options = [f"--option={one}" for one in (f"endpoint_url={s3.url}", "key=ann", f"secret={SECRET}")]
    drafted, config = init(root := tmp_path / "site", "s3://releases/drafted", *options)
    assert {(one.origin, one.location.removeprefix("s3://releases/drafted/")) for one in config.sources.values()} == {
        ("path", "visits/day=*/a.parquet"),
        ("delta", "counts"),
        ("iceberg", "shop/stock"),
    }
    assert SECRET not in (root / "packhouse.yml").read_text() + str(drafted)
    assert any("notes.pdf" in doubt for doubt in drafted["unsure"])
    assert follow(root, drafted)
    for name, key in {"counts": "delta", "visits/day=1/a.parquet": "path"}.items():
        _, config = init(tmp_path / key, f"s3://releases/drafted/{name}", *options)
        assert [getattr(one, key) for one in config.sources.values()] == [f"s3://releases/drafted/{name}"]
    inside = run("init", "s3://releases/drafted/shop/stock/data", *options, "-w", tmp_path / "inside")
    assert "is a table in the Iceberg format" in inside.output
