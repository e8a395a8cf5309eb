"""Every command on a full disk either works or says what is wrong, in a process of its own."""

import subprocess

import pytest

from tests.pipeline.runner.crashes import on_a_small_disk
from tests.support import PACKHOUSE, REPOSITORY

COMMANDS = [
    "pack Order:1 --claim roles=support",
    "ask refund --claim roles=support",
    "search refund --claim roles=support",
    "token",
    "releases",
    "batches",
    "review",
    "report",
    "check",
    "rollback r000001",
    "retract orders@1",
    "erase Order:1 --yes",
]


def run_each(disk):
    def run(command):
        arguments = [*PACKHOUSE, "-w", disk.site.root, *command.split()]
        done = subprocess.run(arguments, cwd=REPOSITORY, capture_output=True, text=True, check=False)
        return done.returncode, done.stderr

    results = {}
    for room in (40_000, 70_000):  # enough to open the journal, and too little to record a trace
        with disk.full(room):
            results[f"pack with {room} bytes"] = run("pack Order:1 --claim roles=support --claim sub=" + "x" * room)
    with disk.full():
        results |= {command: run(command) for command in COMMANDS}
    # Not a pack: where the journal's log had room left, the retraction and the erasure were recorded.
    assert run("search refund --claim roles=support") == (0, "")
    return results


@pytest.mark.slow
def test_no_command_ends_in_a_traceback_on_a_full_disk(store, tmp_path):
    results = on_a_small_disk(run_each, store, tmp_path / "disk")
    unclear = {
        command: said
        for command, (status, said) in results.items()
        if "Traceback" in said or (status and "Free some space" not in said)
    }
    assert unclear == {} and results["report"][0] == 1
