from tests.support import Site, make_workspace

CONFIG = """
access: {default: everyone}
embedding: none
sources: {plans: {path: plans.csv, refresh: cold}}
entities: {Plan: {source: plans, key: id, fields: [name]}}
"""


def test_mapping_one_more_column_of_a_cold_source_needs_no_approval(tmp_path):
    make_workspace(tmp_path, CONFIG, {"plans.csv": "id,name,seats\np1,Team,5\n"})
    site = Site(tmp_path)
    site.build()
    site.edit("packhouse.yml", "[name]", "[name, seats]")
    assert site.build().waiting == []
    assert site.data("Plan:p1")["seats"] == 5
