"""Entitlements that a real OPA server decides."""

import os
import signal

import pytest

from tests.decisions.desk import decide
from tests.support import program, started

REGO = """
package expenses

taxi := "allow" if {
    "engineer" in input.caller.roles
    input.inputs.amount <= 75
}

taxi := {"outcome": "needs_approval", "reason": "A director must approve"} if {
    "engineer" in input.caller.roles
    input.inputs.amount > 75
}

taxi := input.inputs.answer

taxi := "deny" if input.inputs.conflict

taxi := "allow" if {
    input.inputs.share
    not too_much
}

too_much if 100 / to_number(input.inputs.share) > 1

taxi := "allow" if input.entity.fields[input.inputs.field]

screened if not risky

risky if input.entity.fields.fraud_score > 0.5
"""


@pytest.fixture
def opa(tmp_path, opa_port):
    (tmp_path / "expenses.rego").write_text(REGO)
    command = [program("opa"), "run", "--server", "--skip-version-check", "--addr", f"127.0.0.1:{opa_port}", tmp_path]
    with started(command, opa_port, "/health") as server:
        yield server


def taxi(desk, role="support", **inputs):
    return decide(desk, "taxi", 1, inputs=inputs, roles=["support", role])


def test_opa_decides_and_whatever_is_not_a_clear_answer_in_time_denies(desk, opa):
    assert taxi(desk, "engineer", amount=75)["outcome"] == "allow"
    above = taxi(desk, "engineer", amount=75.5)
    assert (above["outcome"], above["reason"]) == ("needs_approval", "A director must approve")
    assert [taxi(desk, "intern", amount=amount)["outcome"] for amount in (0, -5, None)] == ["deny"] * 3
    answers = [True, False, "yes", 1, {"allow": True}]
    assert [taxi(desk, answer=answer)["outcome"] for answer in answers] == ["allow", *["deny"] * 4]
    assert taxi(desk, "engineer", amount=1, conflict=True)["outcome"] == "deny"
    assert [taxi(desk, share=share)["outcome"] for share in ("200", "0", "many")] == ["allow", "deny", "deny"]
    assert [taxi(desk, field=field)["outcome"] for field in ("amount", "fraud_score")] == ["allow", "deny"]
    screened = [
        decide(desk, "screened_taxi", n, roles=roles) for roles in (["support", "risk"], "support") for n in (1, 2)
    ]
    assert [verdict["outcome"] for verdict in screened] == ["allow", "deny", "deny", "deny"]
    os.kill(opa.pid, signal.SIGSTOP)
    assert taxi(desk, "engineer", amount=1)["outcome"] == "deny"


def test_a_server_that_is_down_denies(desk):
    verdict = taxi(desk, "engineer", amount=1)
    assert (verdict["outcome"], verdict["reason"]) == ("deny", "The policy server gave no usable answer")
