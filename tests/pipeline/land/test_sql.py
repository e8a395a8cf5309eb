from collections import Counter

import pytest

from packhouse.errors import ConfigError, DataError
from packhouse.pipeline.land import land
from tests.pipeline.land.landing import HIDDEN, KEYED, column, rows, workspace

FILES = {
    "people.csv": "id,name,phone\n1,Ann,p-111\n2,Bo,p-222\n",
    "orders.csv": "no,id,amount\n1.10,1,5.5\n1.1,2,2000\n",
}
SOURCES = {"people": {"path": "people.csv"}, "orders": {"path": "orders.csv"}}
OTHER_PHONES = {"people.csv": "id,name,phone\n1,Ann,p-999\n2,Bo,p-888\n"}
PHONE = ("people", "phone")


def land_sql(root, sql, files=None, more=None, **config):
    sources = {"s": {"sql": sql}, **(more or {}), **SOURCES}
    return land(workspace(root, FILES | (files or {}), sources, **config))["s"]


def test_a_query_lands_after_its_inputs_and_follows_them(tmp_path):
    more = {"big": {"sql": "with orders as (from Orders where amount > 1000) select id, amount from orders; -- 大"}}
    sql = "select name, amount * 2 as twice, count(*) as n from big join people using (id) group by all"
    landed = land_sql(tmp_path, sql, more=more)
    assert (rows(landed), landed.inputs) == ([("Bo", "4000.0", "1")], ["big", "people"])
    assert landed.lineage == {"name": [("people", "name")], "twice": [("big", "amount")], "n": []}
    assert land_sql(tmp_path, sql, {"orders.csv": "id,amount\n1,3000\n"}, more).rows == 1
    assert column(land_sql(tmp_path, sql, {"orders.csv": "id,amount\n1,3000\n"}, more), "name") == ["Ann"]


@pytest.mark.parametrize("sql", ["select no as id from orders", "select k as id from (select trim(no) k from orders)"])
def test_a_key_keeps_its_spelling_through_a_query(tmp_path, sql):
    assert column(land_sql(tmp_path, sql, **KEYED), "id") == ["1.10", "1.1"]


def test_a_grouping_lands_in_a_repeatable_order(tmp_path):
    landed = land_sql(tmp_path, "select range % 50 as k, sum(range) from range(1000) group by 1")
    assert column(landed, "k") == [str(k) for k in range(50)]


@pytest.mark.parametrize(
    "sql, message",
    [
        ("from order_s", "no source 'order_s'. Did you mean 'orders'"),
        ("from s", "circle: s → s"),
        ("select amont from orders", "amont.*amount"),
        ("selec 1", "syntax error"),
        ("select 1; select 2", "one SELECT"),
        ("create table t as from orders", "one SELECT"),
        ("from read_csv('people.csv')", "only other sources"),
        ("from sqlite_scan('a.db', 't')", "sqlite_scan"),
    ],
)
def test_a_wrong_query_is_a_configuration_error(tmp_path, sql, message):
    with pytest.raises(ConfigError, match=rf"sources\.s\.sql: .*{message}"):
        land_sql(tmp_path, sql)


@pytest.mark.parametrize("empty", ["", "no,id,amount\n"])
def test_a_query_over_an_emptied_source_still_binds_or_names_it(tmp_path, empty):
    sql = "select id, amount * 2 as twice from orders where amount > 1"
    with pytest.raises(DataError, match="'orders', which has no rows"):
        land_sql(tmp_path, sql, {"orders.csv": empty})
    before = land_sql(tmp_path, sql)
    after = land_sql(tmp_path, sql, {"orders.csv": empty})
    assert (after.rows, after.columns) == (0, before.columns)


def test_a_failing_query_quotes_no_restricted_value(tmp_path):
    entities = {"Person": {"source": "people", "key": "id", "restricted": {"phone": HIDDEN}}}
    with pytest.raises(DataError, match="Conversion Error") as error:
        land_sql(tmp_path, "select p::int from t", more={"t": {"sql": "select phone p from people"}}, entities=entities)
    assert "p-111" not in str(error.value)


@pytest.mark.parametrize(
    "sql",
    [
        "from people",
        "select * exclude (name) from people",
        "select * replace (phone as name) from people",
        "select * rename (phone as name, name as phone) from people",
        "select * like 'ph%' from people",
        "select people from people",
        "select to_json(p) as j from (from people) p",
        "select struct_pack(*columns(*)) as j from people",
        "select columns('ph.*') as x from people",
        "select #3 as x from people",
        "select b as phone, c as name from people t(a, b, c)",
        "with t(a, b) as (select name, phone from people) select b, a from t",
        "select phone.upper() as x from people",
        "select p.phone.upper().lower() as x from people p",
        "select upper(phone) as x, x || '!' as y from people",
        "select phone as name, name as x from people",
        "select name from people union all select phone from people",
        "select name as a, 'x' as b from people union all by name select name as b, phone as a from people",
        "select name as a, phone as a from people",
        "select * from (select name as a, phone as a, name as a_1 from people)",
        "select a_1 from (select name as a, phone as a, name as a_1 from people)",
        "select * from orders join people using (id)",
        "select * from people natural join orders union all select 1, 'a', 'b', 1, 1",
        "select (select phone from people p where p.id = o.id) as x from orders o",
        "select (select count(*) from people where phone = 'p-111') as x",
        "select (from people p select p limit 1) as x",
        "select row_number() over w as n, id from people window w as (order by phone) order by id",
        "select list_transform([1], lambda n: phone) as x from people",
        "select [phone for n in [1]] as x from people",
        "select x from people, unnest([phone]) u(x)",
        "select x from people, lateral (select phone as x)",
        "select x from people, (values (phone)) v(x)",
        "select unnest({'name': phone, 'b': 1}) from people",
        "select name from (select unnest({'name': phone}) from people)",
        "select t.s.a from (select {'a': phone} as s from people) t",
        "select s.a from (select {'a': phone} as s from people)",
        "select max(id) filter (phone = 'p-111') as x from people",
        "select string_agg(name order by phone) as x from people",
        "select name from (select phone as name from people) a full join people b using (name)",
        "select * from people a full join (select phone as name from people) b using (name)",
        "pivot people on name using first(phone)",
        "unpivot people on name, phone",
        "with recursive t(a, b) as (select name, phone from people union select b, a from t) select a from t",
    ],
)
def test_a_column_that_changes_with_the_phone_is_traced_to_it(tmp_path, sql):
    one = land_sql(tmp_path, sql)
    values = {name: column(one, name) for name in one.columns}
    other = land_sql(tmp_path, sql, OTHER_PHONES)
    changed = [name for name in values if values[name] != column(other, name)]
    assert changed
    assert [name for name in changed if PHONE not in one.lineage[name]] == []


@pytest.mark.parametrize(
    "sql",
    [
        "from people",
        "select * from orders join people using (id)",
        "with t as (select p.*, amount from people p join orders o on o.id = p.id) select upper(name) name from t",
        "select name, phone from people union all select name, phone from people",
    ],
)
def test_ordinary_queries_are_traced_exactly(tmp_path, sql):
    assert land_sql(tmp_path, sql).lineage["name"] == [("people", "name")]


@pytest.mark.parametrize(
    "sql",
    [
        "select id from people where phone > 'p-5'",
        "select id from people where id in (select id from people p where phone > 'p-5')",
        "select id from people where (select phone from people where id = 1) > 'p-5'",
        "select id from people p where exists (from people where id = p.id and phone > 'p-5')",
        "select id from people p where to_json(p) like '%p-111%'",
        "select id from people where phone.upper() > 'P-5'",
        "select id, upper(phone) as x from people where x > 'P-5'",
        "select id from (select id, phone as x from people) where x > 'p-5'",
        "with t as (from people where phone > 'p-5') select id, id in (select id from t) as x from people",
        "select id from people join (values ('p-111')) v(x) on x = phone",
        "select id from people join (select 'p-111' as phone) using (phone)",
        "select id from people natural join (select 'p-111' as phone)",
        "select id, n from people left join (select 'p-111' as phone, 1 as n) using (phone)",
        "select no as id from orders o join people p on p.id = o.id and 'p-111' in (select phone from people)",
        "select a.id from (people a join people b on a.id = b.id and b.phone > 'p-5')",
        "select id from people, lateral (select 1 where phone > 'p-5')",
        "select id from people, unnest(regexp_extract_all(phone, '1'))",
        "select id from people, range(phone[3]::int)",
        "select id from (select id, unnest(regexp_extract_all(phone, '1')) from people)",
        "select id from people group by id having max(phone) > 'p-5'",
        "select min(id) as id from people group by phone < 'p-2'",
        "select min(id) as id, phone < 'p-2' as x from people group by all",
        "select count(*) as id from (select distinct phone < 'p-2' from people)",
        "select id from people qualify row_number() over (order by phone) = 1",
        "select id from people window w as (order by phone) qualify row_number() over w = 1",
        "select id from people order by phone limit 1",
        "select id from people order by phone offset 1",
        "select id from people order by phone fetch first 1 rows only",
        "select phone as x, id from people order by 1 limit 1",
        "select phone as x, id from people order by all limit 1",
        "(select id, phone from people) order by phone limit 1",
        "select id, phone from people union all select id, phone from people order by phone limit 1",
        "select id from people union select 3 from people where phone > 'p-5'",
        "select id from (select id from people order by phone) limit 1",
        "select distinct on (name < 'Z') id from people order by phone",
        "select id, phone from people except select 1, 'p-111'",
        "select id, name as phone from people where phone > 'p-5'",
        "select id, name as phone from people order by upper(phone) limit 1",
        "select id, name as phone from people qualify row_number() over (order by phone) = 1",
        "select id, min(name) as phone from people group by id having max(phone) > 'p-5'",
        "select id from ranked limit 1",
        "select first(id) as id from copy",
    ],
)
def test_rows_that_change_with_the_phone_are_traced_to_it(tmp_path, sql):
    more = {"ranked": {"sql": "select id from people order by phone"}, "copy": {"sql": "from ranked"}}
    more = more if "ranked" in sql or "copy" in sql else None
    one = land_sql(tmp_path, sql, None, more, **KEYED)
    assert Counter(rows(one)) != Counter(rows(land_sql(tmp_path, sql, OTHER_PHONES, more, **KEYED)))
    assert PHONE in one.chosen_by


@pytest.mark.parametrize(
    "sql",
    [
        "select * from people order by phone",
        "select distinct id, phone from people where name <> ''",
        "select id, phone from people union select id, phone from people",
        "select id, phone, sum(amount) from orders join (from people) using (id) group by all",
        "select id, (select count(*) from people where phone > 'p-5') as n from people limit 1",
    ],
)
def test_a_column_that_is_only_shown_sorted_or_grouped_by_chooses_no_rows(tmp_path, sql):
    assert PHONE not in land_sql(tmp_path, sql, **KEYED).chosen_by
