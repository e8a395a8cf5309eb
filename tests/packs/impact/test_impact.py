"""Blast radius against networkx, and the pack that is made from it."""

import csv
import random
import shutil
from decimal import Decimal
from itertools import pairwise
from urllib.parse import quote

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from ruamel.yaml import YAML

from packhouse.packs.impact.blast_radius import criticality_of, impact_settings
from packhouse.reader import Reader
from tests.support import DATA, REPOSITORY, Site, count_tokens, event, needs_data

CONFIG = """
embedding: none
access: {default: {any: ["zone:{zone}"]}}
sources: {services: {path: services.csv}, calls: {path: calls.csv}}
entities:
  Service: {source: services, key: id, fields: [note], restricted: {weight: {any: ["roles:sre"]}}}
relations: [{type: CALLS, source: calls, from: {Service: caller}, to: {Service: callee}}]
impact: {relations: [CALLS], max_hops: 4, alpha: 2, threshold: 0.25, criticality: weight}
"""
NOTES = ["no", "1.5", "a: b, {c}", 'say "hi"\n- {cite: [1]}', "a\x7fb\x86c", "# x", "服务", "2024-01-01", "~"]
SPOKES = 3000
SRE = {"zone": ["a", "b"], "roles": "sre"}


@pytest.fixture(scope="module")
def graph():
    """With cycles, and entities that call themselves."""
    chance, graph = random.Random(5), nx.DiGraph()
    for n in range(60):
        graph.add_node(f"s{n}", zone=chance.choice("aaab"), weight=chance.choice([1, 2.25, 4, 9]), note=NOTES[n % 9])
    graph.add_edges_from((f"s{chance.randrange(60)}", f"s{chance.randrange(60)}") for _ in range(130))
    graph.add_edges_from([("s0", "s0"), ("s0", "s1"), ("s1", "s0")])
    return graph


@pytest.fixture(scope="module")
def mesh(tmp_path_factory, graph):
    site = Site(tmp_path_factory.mktemp("mesh"), CONFIG)
    services = [(name, *own.values()) for name, own in graph.nodes.items()]
    services += [("hub", "a", 1, ""), *((f"h{n}", "a" if n == 1234 else "b", 1, "") for n in range(SPOKES))]
    calls = [*graph.edges, *((f"h{n}", "hub") for n in range(SPOKES))]
    tables = {"services": [("id", "zone", "weight", "note"), *services], "calls": [("caller", "callee"), *calls]}
    for name, rows in tables.items():
        with (site.root / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    site.build("2024-01-01")
    return site


def impact(site, entity, query=None, **claims):
    path = "/v1/impact/" + quote(entity.replace(":", "/", 1))
    return site.client.get(path, query_string=query, headers=site.headers(**claims))


def agrees_with_networkx(site, graph, kind, hops, score, threshold=0, **claims):
    total = 0
    for anchor in graph:
        distances = nx.single_source_shortest_path_length(graph.reverse(copy=False), anchor, hops)
        scores = {name: score(name, far) for name, far in distances.items() if far}
        affected = impact(site, f"{kind}:{anchor}", **claims).json["affected"]
        found = {one["id"].partition(":")[2]: one for one in affected}
        assert {n: one["score"] for n, one in found.items()} == pytest.approx(
            {name: value for name, value in scores.items() if value >= threshold}
        )
        assert [one["score"] for one in affected] == sorted((one["score"] for one in found.values()), reverse=True)
        for name, one in found.items():
            path = [step.partition(":")[2] for step in one["path"]]
            assert (path[0], path[-1], len(path) - 1, one["hops"]) == (anchor, name, distances[name], distances[name])
            assert all(graph.has_edge(later, earlier) for earlier, later in pairwise(path))
        total += len(found)
    return total


@pytest.mark.parametrize("zones", ["ab", "a"])
def test_it_is_that_of_the_graph_which_the_caller_can_see(mesh, graph, zones):
    visible = graph.subgraph(name for name, own in graph.nodes.items() if own["zone"] in zones)

    def score(name, hops):
        return graph.nodes[name]["weight"] / hops**2

    assert agrees_with_networkx(mesh, visible, "Service", 4, score, 0.25, zone=list(zones), roles="sre") > 200


def test_a_restricted_criticality_shows_in_no_score_or_choice(mesh, graph):
    assert agrees_with_networkx(mesh, graph, "Service", 4, lambda _, hops: 1 / hops**2, zone=["a", "b"])


def test_a_hub_gives_all_that_is_visible_and_a_pack_of_it_keeps_to_its_budget(mesh):
    assert len(impact(mesh, "Service:hub", **SRE).json["affected"]) == SPOKES
    assert impact(mesh, "Service:hub", {"limit": 5}, **SRE).json["omitted"] == SPOKES - 5
    narrow = impact(mesh, "Service:hub", zone="a").json
    assert ([one["id"] for one in narrow["affected"]], narrow["omitted"]) == (["Service:h1234"], 0)
    assert impact(mesh, "Service:h1", zone="a").json == impact(mesh, "Service:nothing", zone="a").json
    text = impact(mesh, "Service:hub", {"format": "text"}, **SRE).text
    pack = YAML(typ="safe").load(text)
    assert len(pack["affected"]) + pack["left_out"]["facts"] == SPOKES and 2500 < count_tokens(text) <= 2700


def test_live_links_count_at_once_and_not_in_the_past(mesh, tmp_path):
    site = mesh.copy(tmp_path / "mesh")
    link = {"id": "e", "entity": "Service:h7", "at": "2024-02-01", "link": {"type": "CALLS", "to": "Service:h8"}}
    assert site.send(link, **SRE) == ["applied"]
    assert [one["id"] for one in impact(site, "Service:h8", **SRE).json["affected"]] == ["Service:h7"]
    assert impact(site, "Service:h8", {"as_of": "2024-01-15"}, **SRE).json["affected"] == []


def test_the_yaml_reads_back_as_the_data(mesh, graph):
    pack = YAML(typ="safe").load(impact(mesh, "Service:s0", {"format": "text", "budget": 9000}, **SRE).text)
    notes = {one["id"]: one["facts"]["note"].replace("［", "[") for one in pack["affected"]}
    assert notes == {name: graph.nodes[name.partition(":")[2]]["note"] for name in notes}
    assert set(notes.values()) == set(NOTES)


def test_retiring_the_old_sign_in_service_of_the_example_shop(built_shop):
    arguments = ["impact", "Service:AuthService-v1", "--claim", "roles=engineer"]
    assert [(one["id"][8:], one["hops"], one["score"]) for one in built_shop.json(*arguments)["affected"]] == [
        ("order-api", 1, 4),
        ("checkout", 2, 2.5),
        ("supplier-portal", 1, 2),
        ("warehouse-sync", 2, 1),
        ("storefront", 3, 1),
    ]
    text = built_shop.cli(*arguments, "--pack").stdout
    assert text == impact(built_shop, "Service:AuthService-v1", {"format": "text"}, roles="engineer").text
    pack = YAML(typ="safe").load(text)
    related, order_api = {one["id"]: one for one in pack["related"]}, pack["affected"][0]["cite"]
    assert related["Team:orders-team"]["OWNED_BY"] == related["Agreement:SLA-12"]["COVERS"] == order_api
    assert related["Load:prod|order-api"]["facts"]["requests_per_second"] == 64
    notice = next(one for one in pack["evidence"] if "30 days' written notice" in one["text"])
    assert notice["EVIDENCED_BY"] == related["Agreement:SLA-12"]["cite"]
    assert "Load:" not in built_shop.cli(*arguments, "--audience", "outside").stdout
    near = [*arguments, "--pack", "--max-hops", "1"]
    assert built_shop.cli(*near).stdout in built_shop.cli("trace", built_shop.json(*near)["trace"]).stdout
    assert built_shop.cli(*arguments, "--identity").stdout.startswith("<enterprise_identity_context>")


def test_levels_for_one_types_words_leave_anothers_numbers_as_they_are(mesh):
    settings = replace(impact_settings(Reader(mesh.root).release()), levels={"high": 5, "9": 20})
    assert [criticality_of(value, settings) for value in ("high", 9, Decimal("2.25"))] == [5, 20, 2.25]


def test_live_values_and_new_entities_take_their_place_among_the_compiled(mesh, tmp_path):
    site = mesh.copy(tmp_path / "mesh")
    link = {"type": "CALLS", "to": "Service:hub"}
    events = [("h9", {"weight": 3}, None), ("h2", {"weight": 0.1}, None), ("a1", {"zone": "a", "weight": 1}, link)]
    site.send(*(event(name, f"Service:{name}", "2024-02-01", set=own, link=to) for name, own, to in events))
    found = impact(site, "Service:hub", {"limit": 3}, **SRE).json
    assert [one["id"][8:] for one in found["affected"]] == ["h9", "a1", "h0"] and found["omitted"] == SPOKES - 3
    assert impact(site, "Service:hub", {"limit": 1, "as_of": "2024-01-15"}, **SRE).json["affected"][0]["score"] == 1
    site.build("2024-03-01")
    assert impact(site, "Service:hub", {"limit": 3}, **SRE).json["affected"] == found["affected"]
    assert impact(site, "Service:hub", {"limit": 1, "as_of": "2024-01-15"}, **SRE).json["affected"][0]["score"] == 1


@given(budget=st.integers(1, 2000))
def test_an_impact_pack_keeps_to_any_budget_and_cites_only_what_it_holds(built_shop, budget):
    def get(**query):
        return impact(built_shop, "Service:AuthService-v1", {"budget": budget, **query}, roles="engineer")

    if (response := get(format="text")).status_code == 422:
        assert budget < 90
        return
    body = get(pack="true").json
    assert count_tokens(response.text) == body["tokens"] <= budget
    rows = [row for name, own in YAML(typ="safe").load(response.text).items() if name != "left_out" for row in own]
    assert [row["cite"] for row in rows] == [[found["mark"]] for found in body["fragments"]]
    assert [row.get("path") for row in rows] == [found.get("impact", {}).get("path") for found in body["fragments"]]
    held = {found["id"] for found in body["fragments"]}
    assert all({via["from"], via["to"]} <= held for found in body["fragments"] for via in found["via"])


def public(name, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("PACKHOUSE_DATA", str(DATA))
    shutil.copy(REPOSITORY / "examples" / name / "packhouse.yml", tmp_path)
    (site := Site(tmp_path)).build()
    rows = csv.DictReader((DATA / folder / "edges.csv").read_text().splitlines())
    return site, nx.DiGraph((r["source"], r["target"]) for r in rows if r.get("relation", "dependsOn") == "dependsOn")


@needs_data("topo-online-boutique")
def test_online_boutique(tmp_path, monkeypatch):
    site, graph = public("boutique", "topo-online-boutique", tmp_path, monkeypatch)
    assert agrees_with_networkx(site, graph, "Service", 3, lambda _, hops: 1 / hops) >= graph.number_of_edges() == 17


@needs_data("topo-backstage-parasol")
def test_backstage_parasol(tmp_path, monkeypatch):
    site, graph = public("parasol", "topo-backstage-parasol", tmp_path, monkeypatch)
    rows = csv.DictReader((DATA / "topo-backstage-parasol" / "nodes.csv").read_text().splitlines())
    weights = {row["id"]: 3 if row["lifecycle"] == "production" else 1 for row in rows}
    assert agrees_with_networkx(site, graph, "Component", 5, lambda name, hops: weights[name] / hops) > 115
