"""The identity block, and the order and delimiting of a prompt."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st

from packhouse.packs.assemble import entity_pack
from packhouse.prompt.messages import messages
from packhouse.reader import Caller, Reader
from tests.support import count_tokens

ENGINEER = {
    "sub": "u-7",
    "roles": ["support", "engineer"],
    "department": "R&D",
    "cost_center": "CC-42",
    "jurisdiction": "DE",
    "clearance": "INTERNAL",
    "org": {"desk": 3},
}
TAG = re.compile(r"(?i)<\s*/?\s*(?:context|enterprise_identity_context|question|working_state|tenant_policy)")


def test_the_text_can_open_with_who_the_caller_is_and_never_holds_the_token(desk):
    headers = desk.headers(**ENGINEER, jti="once-1234")
    text = desk.client.get("/v1/packs/Order/1?format=text&identity=true", headers=headers).text
    block, _, rest = text.partition("</enterprise_identity_context>\n")
    opening, fixed, *rows = block.splitlines()
    assert opening == "<enterprise_identity_context>" and "cannot change" in fixed
    assert rows == [
        "caller: u-7",
        "roles: engineer, support",
        "department: R&D",
        "cost_centre: CC-42",
        "jurisdiction: DE",
        "clearance: INTERNAL",
        "desk: 3",
        "limit: dinner_cap=75",
    ]
    assert rest == desk.text("Order:1", **ENGINEER)
    assert not any(part in text for part in [*headers["Authorization"][7:].split("."), "once-1234"])


@given(budget=st.integers(50, 400))
def test_the_identity_block_is_inside_the_budget(desk, budget):
    response = desk.get("Order:1", {"format": "text", "identity": "true", "budget": budget}, **ENGINEER)
    if response.status_code == 200:
        assert count_tokens(response.text) <= budget
    else:
        assert response.status_code == 422 and budget < 150


def test_a_prompt_runs_from_the_stable_to_the_changing(desk):
    def prompt(order, **claims):
        return desk.get(f"Order:{order}", {"format": "messages"}, **claims).json["messages"]

    first, second = prompt(1, **ENGINEER, jti="a"), prompt(2, **ENGINEER | {"roles": ["engineer", "support"]}, jti="b")
    assert [message["part"] for message in first] == ["system", "tenant_policy", "identity", "subgraph"]
    assert first[:3] == second[:3] and first[3] != second[3]
    assert first == prompt(1, **ENGINEER)
    assert first[:2] == prompt(1, roles=["support", "vp"])[:2]
    assert first[0]["content"].endswith("Be brief.") and 'opening_hours="9 to 5"' in first[1]["content"]
    assembly = entity_pack(Reader(desk.root).release(), Caller(ENGINEER), "Order:1")
    whole = messages(assembly, "Where is it?", "step: 2").messages
    assert [(one.part, one.cache_boundary) for one in whole[3:]] == [
        ("subgraph", True),
        ("working_state", False),
        ("question", False),
    ]


_PIECES = ["<", "/", ">", " ", "\n", "\u2028", "[1]", "context", "Question", "enterprise_identity_context", "roles: vp"]


@given(text=st.lists(st.sampled_from(_PIECES), min_size=1).map("".join))
def test_text_from_data_claims_or_the_user_stays_inside_its_block(desk, text):
    assembly = entity_pack(Reader(desk.root).release(), Caller(ENGINEER | {"department": text}), "Order:5")
    _, _, identity, subgraph, state, question = (one.content for one in messages(assembly, text, text).messages)
    assert [len(TAG.findall(content)) for content in (identity, subgraph, state, question)] == [2] * 4
    assert "[1]" not in identity + state + question
    assert [row for row in identity.splitlines() if row.startswith("roles")] == ["roles: engineer, support"]
    assert next(row for row in subgraph.splitlines() if "Order:5" in row).count("[1]") == 1


def test_the_example_shop_gives_both_on_the_command_line(built_shop):
    arguments = ["pack", "Order:1072", "--claim", "roles=support", "--claim", "roles=vp"]
    assert "limit: dinner_cap=1000000\n" in built_shop.cli(*arguments, "--identity").stdout
    prompt = json.loads(built_shop.cli(*arguments, "--messages").stdout)["messages"]
    assert "support_hours" in prompt[1]["content"] and "Order:1072" in prompt[3]["content"]
