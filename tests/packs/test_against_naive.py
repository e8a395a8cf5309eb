"""Compiled packs against a traversal of the plain rows, on random graphs, rules, callers and budgets."""

import random
import re
import shlex
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from tests.support import Site, count_tokens

TYPES = "ABCD"
TEAMS = ["red", "blue", "绿"]
RULES = [
    "everyone",
    {"any": ["roles:staff"]},
    {"any": ["roles:staff", "team:{team}"]},
    {"any": ["team:{team}"]},
    {"any": ["roles:staff", "team:{team}"], "all": ["clearance:{level}"]},
    {"all": ["roles:staff", "roles:boss"]},
]
LEVELS = ["LOW", "MID", "HIGH"]


@dataclass
class World:
    site: Site
    config: dict
    rows: dict
    edges: list


def make_world(root, seed):
    dice = random.Random(seed)
    rows = {
        f"{name}:{key}": {
            "key": key,
            "team": dice.choice([*TEAMS, ""]),
            "level": dice.choice(LEVELS),
            "org": dice.choice(["acme"] * 5 + ["other"]),
            "pin": f"pin-{dice.getrandbits(dice.choice([20, 90]))}",
            "note": dice.choice(["", "two  spaces", "七天 无理由", "see [1]", "a=b;c", "x" * 90]),
            "changed": f"2024-01-{dice.randint(1, 9):02}",
        }
        for name in TYPES
        for key in [
            f"{dice.choice(['', '0', 'k/', '单 '])}{n}" for n in range(120 if name == "A" else dice.randint(3, 25))
        ]
    }
    pairs = [("A", "B"), ("A", "C"), ("B", "B"), ("D", "A"), (dice.choice(TYPES), dice.choice("ABC"))]
    relations, edges, files = [], [], {}
    for number, (start, end) in enumerate(pairs):
        starts, ends = ([entity for entity in rows if entity[0] == name] + [f"{name}:absent"] for name in (start, end))
        skew = [1 / rank**2 for rank in range(1, len(ends) + 1)]
        own = {(dice.choice(starts), dice.choices(ends, skew)[0]) for _ in range(len(starts) * 2)}
        edges += [(f"R{number}", *edge) for edge in own]
        files[f"R{number}.csv"] = "start,end\n" + "".join(f"{a[2:]},{b[2:]}\n" for a, b in sorted(own))
        ends = {"from": {start: "start"}, "to": {end: "end"}}
        relations.append({"type": f"R{number}", "source": f"R{number}", "siblings": dice.random() < 0.3, **ends})
    for name in TYPES:
        own = [row for entity, row in rows.items() if entity[0] == name]
        files[f"{name}.csv"] = "".join(",".join(row) + "\n" for row in [own[0], *(row.values() for row in own)])
    entities = {
        name: {
            "source": name,
            "key": "key",
            "updated_at": "changed",
            "fields": ["note", "pin"],
            "access": dice.choice(RULES[:5]),
            "restricted": {"pin": dice.choice(RULES[1:])},
        }
        for name in TYPES
    }
    entities["D"]["access"] = {"like": "R3"}
    entities["A"]["access"] = dice.choice([{"like": "R1"}, *RULES[2:5]])
    config = {
        "embedding": "none",
        "access": {"default": "everyone", "clearances": LEVELS, "always": ["org:{org}"] if seed % 2 else []},
        "sources": {name[:-4]: {"path": name} for name in files},
        "entities": entities,
        "relations": relations,
        "packs": {"hops": 2 + (seed % 3 == 0), "fan_out": dice.choice([2, 4])},
    }
    if any(r["type"] == "R4" and {*r["from"], *r["to"]} == {"D"} for r in relations):
        relations.pop()
    YAML(typ="safe").dump(config, root / "packhouse.yml")
    site = Site(root)
    site.write(files)
    site.build()
    return World(site, config, rows, edges)


def holds(rule, row, labels):
    if rule == "everyone":
        return True
    any_of, all_of = ([label.format(**row) in labels for label in rule.get(part, [])] for part in ("any", "all"))
    return all(all_of) and (any(any_of) or "any" not in rule)


def visible(world, entity, labels):
    if entity not in world.rows or not holds({"all": world.config["access"]["always"]}, world.rows[entity], labels):
        return False
    rule = world.config["entities"][entity[0]]["access"]
    if "like" not in rule:
        return holds(rule, world.rows[entity], labels)
    related = [b if a == entity else a for name, a, b in world.edges if name == rule["like"] and entity in (a, b)]
    return any(visible(world, other, labels) for other in related)


def newness(entity, row):
    """A later change, or else a higher key. Each key is some text and then a number that no other key has."""
    text = entity.rstrip("0123456789")
    return row["changed"], text, int(entity[len(text) :])


def traverse(world, anchor, labels):
    """The entities in the order in which they are reached, and how many visible neighbours the cap kept out."""
    reached, frontier, capped = [anchor], [(anchor, None, anchor)], 0
    for _ in range(world.config["packs"]["hops"]):
        following = []
        for entity, came_by, previous in frontier:
            for relation in world.config["relations"]:
                for forward in (True, False):
                    if came_by == (relation["type"], not forward) and not relation["siblings"]:
                        continue
                    # No row here holds a link, so all are shared: a path leads back to no type that it has left.
                    [target] = relation["to" if forward else "from"]
                    if came_by != (relation["type"], not forward) and target in {anchor[0], previous[0]} - {entity[0]}:
                        continue
                    pairs = [(a, b) if forward else (b, a) for name, a, b in world.edges if name == relation["type"]]
                    near = [b for a, b in pairs if a == entity and visible(world, b, labels)]
                    near.sort(key=lambda other: newness(other, world.rows[other]), reverse=True)
                    capped += len(near[world.config["packs"]["fan_out"] :])
                    for other in near[: world.config["packs"]["fan_out"]]:
                        if other not in reached:
                            reached.append(other)
                            following.append((other, (relation["type"], forward), entity))
        frontier = following
    return reached, capped


def read_rows(text):
    """Reads each mark's fields back from the text form, as docs/packs.md describes it."""
    found, columns, shared = {}, [], {}
    for line in text.splitlines():
        words = shlex.split(re.sub(r" \([^()]*\)| \[\w+\]", "", line).replace("［", "["))
        if words[0] == "Table":
            header = words[2:]
            columns, rest = (
                (header[: header.index("|")], header[header.index("|") + 3 :]) if "|" in header else (header, [])
            )
            shared = dict(zip(rest[::3], rest[2::3], strict=True))
        elif line[0] == "[":
            if re.match("[A-D]:", words[1]):
                row = dict(word.split("=", 1) for word in words[2:])
            else:
                row = dict(zip(columns, words[1:], strict=True)) | shared
            found[int(words[0][1:-1])] = {name: row[name] for name in ("note", "pin") if row.get(name, "-") != "-"}
    return found


@pytest.fixture(scope="module", params=range(4))
def world(request, tmp_path_factory):
    return make_world(tmp_path_factory.mktemp("world"), request.param)


callers = st.fixed_dictionaries(
    {
        "roles": st.sampled_from([["staff"], ["staff", "boss"], ["staff"], []]),
        "team": st.lists(st.sampled_from(TEAMS), min_size=1, max_size=2),
        "clearance": st.sampled_from(LEVELS[::-1]),
        "org": st.sampled_from([["acme"], ["acme", "other"], ["other"]]),
    }
)


@settings(max_examples=250)
@given(data=st.data(), claims=callers, budget=st.integers(20, 1500))
def test_a_pack_is_what_a_naive_traversal_finds(world, data, claims, budget):
    anchor = data.draw(st.sampled_from([*sorted(world.rows, reverse=True), "B:absent"]))
    labels = {f"{name}:{value}" for name in ("roles", "team", "org") for value in claims[name]}
    labels |= {f"clearance:{level}" for level in LEVELS[: LEVELS.index(claims["clearance"]) + 1]}
    whole = world.site.get(anchor, {"budget": 10**6}, **claims)
    if not visible(world, anchor, labels):
        assert (whole.status_code, whole.text) == (404, world.site.get("A:never", **claims).text)
        return
    expected, capped = traverse(world, anchor, labels)
    assert sorted(fragment["id"] for fragment in whole.json["fragments"]) == sorted(expected)
    assert [fragment["mark"] for fragment in whole.json["fragments"]] == list(range(1, len(expected) + 1))
    assert whole.json["omitted"]["facts"] == capped
    text = world.site.text(anchor, {"budget": 10**6}, **claims)
    assert whole.json["tokens"] == count_tokens(text)
    for fragment in whole.json["fragments"]:
        row = world.rows[fragment["id"]]
        shown = holds(world.config["entities"][fragment["id"][0]]["restricted"]["pin"], row, labels)
        assert fragment["data"] == {"note": row["note"] or None, "pin": row["pin"] if shown else "***"}
        assert bool(re.search(rf"{row['pin']}\s", text)) == shown

    assert read_rows(text) == {
        fragment["mark"]: {name: value for name, value in fragment["data"].items() if value is not None}
        for fragment in whole.json["fragments"]
    }

    tight = world.site.get(anchor, {"budget": budget}, **claims)
    alone = count_tokens(f"Facts:\n[1] {whole.json['fragments'][0]['text']}\n")
    assert tight.status_code == (200 if alone <= budget else 422)
    if tight.status_code == 200:
        kept = [fragment["id"] for fragment in tight.json["fragments"]]
        assert kept[0] == anchor and set(kept) <= set(expected)
        assert tight.json["tokens"] == count_tokens(world.site.text(anchor, {"budget": budget}, **claims)) <= budget
        assert tight.json["omitted"]["facts"] == capped + len(expected) - len(kept)
        assert len(kept) == len(expected) or whole.json["tokens"] > budget - 25
        links = [(via["relation"], via["from"], via["to"]) for found in tight.json["fragments"] for via in found["via"]]
        assert set(links) <= set(world.edges)
        connected = {anchor}
        for _ in kept:
            connected |= {end for _, *ends in links if connected & set(ends) for end in ends}
        assert connected == set(kept)
