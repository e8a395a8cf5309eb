import json
import shlex
import sqlite3
from contextlib import closing

import duckdb
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from packhouse.cli import main
from packhouse.config import Workspace
from packhouse.config.graph import key_of, type_of
from packhouse.pipeline.init import yaml_writer
from packhouse.pipeline.init.draft_types import Draft, DraftEntry
from tests.pipeline.land.landing import save_workbook
from tests.pipeline.land.test_server import PASSWORD, execute, postgresql
from tests.support import DATA, Site, needs_data, write


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def init(root, *arguments):
    result = run("init", *arguments, "-w", root, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), Workspace.open(root).config


def init_files(root, files, *arguments):
    write(root, files)
    return init(root, *arguments)


def edges(config):
    return {(type_of(r.start), *key_of(r.end), type_of(r.end)) for r in config.relations}


def follow(root, drafted):
    """Run the commands that `init` printed, and give the last one's output."""
    with (root / "packhouse.yml").open("a") as file:
        file.write("embedding: none\n")
    for command in drafted["next"]:
        result = run(*shlex.split(command)[1:])
        assert result.exit_code == 0, result.output
    return result.stdout


@needs_data("olist-sample")
def test_every_foreign_key_of_olist_is_found_and_none_is_invented(tmp_path):
    _, config = init(tmp_path, DATA / "olist-sample")
    assert edges(config) == {
        ("Order", "customer_id", "Customer"),
        ("OrderItem", "order_id", "Order"),
        ("OrderItem", "product_id", "Product"),
        ("OrderItem", "seller_id", "Seller"),
        ("OrderPayment", "order_id", "Order"),
        ("OrderReview", "order_id", "Order"),
        ("Product", "product_category_name", "ProductCategoryNameTranslation"),
    }
    assert config.entities["OrderItem"].key == ("order_id", "order_item_id")
    assert config.entities["OrderPayment"].key == ("order_id", "payment_sequential")
    assert len(config.events["order_steps"].columns) == 4  # an estimated date is no event


@needs_data("northwind")
def test_northwind_has_its_ten_relations_and_its_broken_rows_are_named(tmp_path):
    drafted, config = init(tmp_path, DATA / "northwind")
    assert len(config.relations) == 10
    odd = {("Employee", "reportsTo", "Employee"), ("Order", "shipVia", "Shipper")}
    assert odd | {("Employee", "territoryID", "Territory")} < edges(config)
    assert any("176 rows" in doubt for doubt in drafted["unsure"])


CHINESE = {
    "客户表.csv": """
        客户编号,姓名,手机号,备用,等级
        007,李波,13800138000,a@example.com,金
        008,王芳,13900139000,b@example.com,银
        """,
    "订单表.csv": """
        订单号,客户编号,金额,下单时间,预计送达日期,更新时间
        订单一,007,10.50,2024年1月2日 09:00,2024年1月9日,2024-01-03 09:00
        订单二,007,20,2024年1月3日 09:00,2024年1月9日,2024-01-04 09:00
        """,
    "订单明细.csv": "订单号,行号,商品,数量\n订单一,1,茶,2\n订单一,2,杯,1\n订单二,1,茶,2\n",
    "物流轨迹.csv": "订单号,状态,时间\n订单一,已揽收,2024-01-03 10:00\n订单一,已签收,2024-01-05 10:00\n",
    "常见问题.jsonl": '{"id": 1, "问题": "如何退货", "答案": "七日内可以退货。"}\n',
    "制度/配送.md": "# 配送\n\n第一条 客户可以修改收货地址。\n",
    "制度/旧.txt": "旧的制度".encode("gbk"),
    "说明.txt": "本目录是导出的数据。\n每天更新。\n",
}


def test_a_chinese_folder_builds_and_hides_its_people(tmp_path):
    drafted, config = init_files(tmp_path, CHINESE, "--timezone", "Asia/Shanghai")
    assert {str(p.relative_to(tmp_path)) for p in tmp_path.rglob("*")} == {*CHINESE, "制度", "packhouse.yml"}
    assert edges(config) == {("订单", "客户编号", "客户"), ("订单明细", "订单号", "订单")}
    assert config.entities["订单明细"].key == ("订单号", "行号")
    assert config.entities["客户"].restricted.keys() == {"姓名", "手机号", "备用"}
    assert config.entities["订单"].updated_at == "更新时间"
    assert config.documents.keys() == {"常见问题", "制度", "documents"}
    assert any("旧.txt" in doubt for doubt in drafted["unsure"])
    text = follow(tmp_path, drafted)
    assert all(word in text for word in ("订单:订单一", "客户:007", "下单", "已签收", "茶"))
    assert not any(word in text for word in ("李波", "13800138000", "example.com"))
    site = Site(tmp_path)
    assert site.fragments("订单:订单一") is None
    assert "李波" in site.text("客户:007", roles=["staff", "privacy"])


def test_untidy_tables_with_odd_names_still_build(tmp_path):
    files = {
        "a: b #[1].csv": 'no,${HOME},{x},"it\'s ""e-mail""",password\n1e5,a,b,x@example.com,s3cret\nNA,a,b,,s3cret\n',
        "null.csv": "amount,seen\n1,01/02/2024\n1,01/02/2024\n2,03/04/2024\n",
        "~users.csv": "id,name,Name\n7,Ann,Lee\n8,Bo,Li\n",
        "visits.csv": "visit_id,user_id\nv1,7.0\nv2,\nv3,8.0\nv4,7.0\n",
        "calls.csv": "caller,callee,type\nweb,db,it's\nweb,cache,reads\n",
        "latin.csv": "id,city\n1,Köln\n".encode("cp1252"),
        "empty.csv": "id,name\n",
        "broken.xlsx": b"PK no workbook",
        "picture.png": b"\x89PNG",
        "rules/damaged.pdf": b"%PDF-1.4",
        "rules/open.md": "---\ntitle: a: b\n---\nText.",
        "rules/fine.md": "Text.",
    }
    drafted, config = init_files(tmp_path, files)
    said = "\n".join(drafted["unsure"])
    assert all(word in said for word in ("latin.encoding", "date_order", "no key", "empty", "broken.xlsx", "picture"))
    assert config.documents["rules"].exclude == ("/damaged.pdf", "/open.md")
    assert "01/02/2024" not in (tmp_path / "packhouse.yml").read_text()
    assert edges(config) == {("Visit", "user_id", "User"), ("Node", "callee", "Node")}
    follow(tmp_path, drafted)
    site = Site(tmp_path)
    assert "User:7" in site.fragments("Visit:v1", roles="staff")
    assert site.data("AB:1e5", roles="staff") == {"no": "1e5", "{x}": "b", 'it\'s "e-mail"': "***"}
    assert site.data("User:7", roles="staff") == {"id": "7", "name": "***", "Name_2": "***"}
    assert site.data("Null:3", roles="staff")["seen"] == "03/04/2024"


def test_options_settle_only_the_files_that_need_them(tmp_path):
    files = {"a.csv": "id,城市,day\n1,北京,01/02/2024\n".encode("gbk"), "b.csv": "id,城市\n1,上海\n"}
    files |= {"old/a.md": "旧的制度".encode("gbk"), "old/b.md": "Plain.", "new/a.md": "新的制度"}
    write(tmp_path, {"a.csv": files["a.csv"]})
    refused = run("init", tmp_path)
    assert refused.exit_code == 1 and "--encoding" in refused.stderr and not (tmp_path / "packhouse.yml").exists()
    _, config = init_files(tmp_path, files, "--encoding", "gbk", "--date-order", "dmy")
    assert [(one.encoding, one.date_order) for one in config.sources.values()] == [("gbk", "dmy"), ("utf-8", None)]
    assert {name: one.encoding for name, one in config.documents.items()} == {"old": "gbk", "new": "utf-8"}


def test_a_name_needs_values_and_small_numbers_need_a_name(tmp_path):
    files = {
        "teams.csv": "id,title\n1,Red\n2,Blue\n3,Green\n",
        "games.csv": "id,team_id,home_team_id,team_count,score\n1,70,1,2,1\n2,80,2,2,3\n3,90,2,1,2\n",
    }
    drafted, config = init_files(tmp_path, files)
    assert edges(config) == {("Game", "home_team_id", "Team")}
    assert any("'team_id' is named after teams" in doubt for doubt in drafted["unsure"])


def test_numbered_files_are_one_table_only_if_their_columns_agree(tmp_path):
    files = {"sales_2024-01.csv": "id,n\n1,1\n", "sales_2024-02.csv": "id,n\n2,1\n"}
    write(tmp_path, files | {"t1.csv": "id,a\n1,1\n", "t2.tsv": "id\tb\n1\t1\n", "t3.csv": "id,c\n1,1\n"})
    duckdb.sql(
        f"copy (select range id, range % 2 zone from range(4)) to '{tmp_path}/hits' (format parquet, partition_by zone)"
    )
    paths = {name: source.path for name, source in init(tmp_path)[1].sources.items()}
    assert paths == {
        **{"hits": "hits/zone=*/data_*.parquet", "sales": "sales_*.csv"},
        **{"t1": "t1.csv", "t2": "t2.tsv", "t3": "t3.csv"},
    }


def test_sheets_and_text_tables_are_joined_by_shared_column_names(tmp_path):
    sheets = {
        "Departments": [["Dept ID", "Name", "Parent ID"], [1, "Head office", None], [2, "IT", 1]],
        "Staff": [["Staff report"], ["Emp No", "Dept ID", "Paid to"], [10, 1, "4111 1111 1111 1111"], [11, 2, None]],
    }
    save_workbook(tmp_path / "hr.xlsx", **sheets)
    files = {"assets.txt": "tag\temp_no\nA-1\t10\nA-2\t11\n", "notes/hello.txt": "Hello, world.\nBye, world.\n"}
    _, config = init_files(tmp_path, files)
    assert edges(config) == {
        ("Department", "Parent ID", "Department"),
        ("Staff", "Dept ID", "Department"),
        ("Asset", "emp_no", "Staff"),
    }
    assert config.entities["Asset"].key == ("tag",)
    assert config.entities["Staff"].restricted.keys() == {"Paid to"}
    assert config.documents.keys() == {"notes"}


def test_a_helpdesks_json_is_joined_through_roles_lists_and_objects(tmp_path):
    users = [{"id": n, "name": f"Ann {n}"} for n in (1, 2, 3)]
    ticket = {"subject": "No login", "requester_id": 1, "watcher_ids": [2, 3], "org": {"id": 9}, "created": 1735989240}
    ticket["log"] = [{"said": "Call +1 415 555 0101", "value": 1}, {"value": "x"}]
    article = {"id": 1, "title": "E42", "body": "<p>Clear the cache.</p>", "author_id": 2}
    files = {
        "acme-export-users-2025.json": json.dumps(users, indent=2),
        "acme-export-organizations-2025.json": json.dumps({"data": [{"id": 9, "name": "Globex"}], "next": None}),
        "acme-export-tickets-2025.jsonl": json.dumps({"id": 1} | ticket) + "\n",
        "acme-export-articles-2025.jsonl": json.dumps(article) + "\n",
        "acme-export-deals-2025.csv": "Record ID,Owner IDs,Closing\n1,1;3,2999-01-01\n",
    }
    drafted, config = init_files(tmp_path, files)
    assert edges(config) == {
        ("Ticket", "requester_id", "User"),
        ("Ticket", "value", "User"),
        ("Ticket", "org_id", "Organization"),
        ("TicketLog", "tickets_id", "Ticket"),
        ("Article", "author_id", "User"),
        ("Deal", "Owner IDs", "User"),
    }
    assert (config.entities["Ticket"].time, config.entities["Deal"].time) == ("created", None)  # it lies ahead
    follow(tmp_path, drafted)
    site = Site(tmp_path)
    assert {"User:1", "User:2", "User:3", "Organization:9"} < site.fragments("Ticket:1", roles="staff").keys()
    assert site.data("Ticket:1", roles="staff")["created"] == "2025-01-04T11:14:00Z"
    assert site.data("TicketLog:1|2", roles="staff")["value"] == "x"
    assert "555" not in site.text("Ticket:1", roles="staff")
    assert {"User:1", "User:3"} < site.fragments("Deal:1", roles="staff").keys()
    assert "E42: Clear the cache." in site.text("Article:1", roles="staff")


def test_a_flat_export_gives_a_type_for_each_thing_that_it_repeats(tmp_path):
    lines = [(order, order % 10, item) for order in range(20) for item in (order % 3, 3)]
    sales = "".join(f"{n},O{o},2024-01-{o + 1:02},C{c},Ann {c},{item},US\n" for n, (o, c, item) in enumerate(lines))
    staff = "".join(f"{n},Bo {n},{n % 10},Bo {n % 10}\n" for n in range(30))
    files = {
        "sales.csv": "Row ID,Order ID,Order Date,Customer ID,Customer Name,Item,Country\n" + sales,
        "staff.csv": "id,name,manager_id,manager_name\n" + staff,
    }
    drafted, config = init_files(tmp_path, files)
    assert edges(config) == {
        ("Sale", "Order ID", "Order"),
        ("Order", "Customer ID", "Customer"),
        ("Staff", "manager_id", "Staff"),
    }
    follow(tmp_path, drafted)
    site = Site(tmp_path)
    assert site.data("Sale:26", roles="staff") == {"Row ID": "26", "Order ID": "O13", "Item": 1, "Country": "US"}
    assert site.fragments("Order:O13", roles="staff").keys() == {"Order:O13", "Sale:26", "Sale:27", "Customer:C3"}
    assert "Ann" not in site.text("Order:O13", roles="staff")
    assert "Ann 3" in site.text("Order:O13", roles=["staff", "privacy"])


@pytest.mark.parametrize(
    "parent, child, column",
    [
        ("c_custkey,c_name\n1,a\n2,b\n", "o_orderkey,o_custkey\n1,2\n2,2\n", "o_custkey"),
        ("MANDT,KUNNR\n100,01\n100,02\n", "MANDT,VBELN,KUNNR\n100,071,02\n100,072,02\n", "KUNNR"),
        ("name,sys_id\na,x1\nb,x2\n", "number,sys_id,customer\nINC1,y1,x2\nINC2,y2,x2\n", "customer"),
    ],
)
def test_keys_are_found_as_business_systems_spell_them(tmp_path, parent, child, column):
    _, config = init_files(tmp_path, {"customers.csv": parent, "orders.csv": child})
    assert edges(config) == {("Order", column, "Customer")}


def test_pay_secrets_and_a_frameworks_tables_are_kept_from_packs(tmp_path):
    with closing(sqlite3.connect(tmp_path / "app.db")) as database:
        database.executescript("""
            create table employees as select 1 id, 'Ann' display_name, 9 "Base Pay", 4 rating, '$2b$12$x' login_check;
            create table customers as select 1 id, 'Globex GmbH' name;
            create table django_session as select 'abc' session_key, 1 n;
            create view leavers as select * from employees;
        """)
    drafted, config = init(tmp_path)
    assert config.sources.keys() == {"employees", "customers"}
    assert all(name in "".join(drafted["unsure"]) for name in ("leavers", "django_session"))
    assert config.entities["Employee"].restricted.keys() == {"display_name", "Base Pay", "rating"}
    assert "login_check" not in config.entities["Employee"].fields
    assert not config.entities["Customer"].restricted


def test_a_documents_number_is_its_key_although_its_lines_start_with_it(tmp_path):
    files = {
        "销售订单.csv": "序号,单据编号,金额\n1,XS1,5\n2,XS2,5\n",
        "销售订单明细.csv": "单据编号,行号,交货日期\nXS1,1,20250315\nXS1,2,20250315\nXS2,1,20250316\n",
    }
    _, config = init_files(tmp_path, files)
    assert edges(config) == {("销售订单明细", "单据编号", "销售订单")}
    assert config.sources["销售订单明细"].types == {"交货日期": "date"}


SCHEMA = [
    "create table people (badge int primary key, nick text)",
    "create table rooms (floor int, door int, seats int, primary key (floor, door))",
    """create table bookings (ticket text primary key, who int references people (badge), d int, f int,
        foreign key (f, d) references rooms (floor, door))""",
    "insert into people values (1, 'a'), (2, 'b')",
    "insert into rooms values (1, 2, 4), (1, 3, 4)",
    "insert into bookings values ('x', 2, 3, 1), ('y', 2, 3, 1)",
]
DECLARED = {("Booking", "who", "Person"), ("Booking", "f", "d", "Room")}


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_database_file_gives_its_declared_keys_and_nothing_is_left_beside_it(tmp_path, connect):
    with closing(connect(tmp_path / "office.db")) as database:
        for statement in ["pragma journal_mode = wal"] * (connect is sqlite3.connect) + SCHEMA:
            database.execute(statement)
        database.commit()
    assert run("init", tmp_path / "office.db").exit_code == 0
    assert {path.name for path in tmp_path.iterdir()} == {"office.db", "packhouse.yml"}
    assert edges(Workspace.open(tmp_path).config) == DECLARED


@pytest.mark.services
def test_a_server_gives_its_declared_keys_and_its_password_is_written_nowhere(tmp_path, monkeypatch):
    with postgresql() as url:
        setup = ["drop table things", "create schema office", "set search_path = office", *SCHEMA]
        execute(url.replace("://", "+psycopg://"), *setup)
        result = run("init", url, "-w", tmp_path)
        wrong = run("init", url.replace(PASSWORD, "not-sesame"), "-w", tmp_path / "other")
    assert (result.exit_code, wrong.exit_code) == (0, 1)
    assert "sesame" not in result.output + wrong.output + (tmp_path / "packhouse.yml").read_text()
    assert "export PACKHOUSE_DATABASE_URL=" in result.stdout
    monkeypatch.setenv("PACKHOUSE_DATABASE_URL", url)
    assert edges(Workspace.open(tmp_path).config) == DECLARED


def test_a_file_is_never_overwritten(tmp_path):
    write(tmp_path, {"packhouse.yml": "mine", "a.csv": "id,n\n1,2\n"})
    assert run("init", tmp_path).exit_code == 2
    assert (tmp_path / "packhouse.yml").read_text() == "mine"


@given(st.text(min_size=1) | st.sampled_from(["null", "NO", "1e5", "0x1", "a: b", "é\x85#", "2024-01-01", "<<", "="]))
def test_any_name_stays_text_in_the_yaml(name):
    settings = {"key": [name], "restricted": {name: {"any": [name]}}}
    text = yaml_writer.render(Draft(entities=[DraftEntry(name, settings, [f"{name}\nx: y"])]), name, None)
    loaded = YAML(typ="safe").load(text)
    assert (loaded["name"], loaded["entities"], len(loaded)) == (name, {name: settings}, 4)
