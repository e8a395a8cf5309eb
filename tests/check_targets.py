"""Fails if a file that defines tests is run by none of the Makefile's test targets, or CI leaves a target out."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent


def output(*command):
    return subprocess.run(command, cwd=REPOSITORY, check=True, stdout=subprocess.PIPE, text=True).stdout


def files_run_by(target):
    """Asks pytest itself, with the arguments that make would give it."""
    [command] = [line for line in output("make", "--dry-run", target).splitlines() if "/pytest " in line]
    arguments = shlex.split(command.partition("/pytest ")[2])
    collected = output(sys.executable, "-m", "pytest", *arguments, "-n", "0", "--collect-only", "--quiet")
    return set(re.findall(r"(?m)^(\S+\.py)::", collected))


def main():
    targets = re.findall(r"(?m)^make (test\S*)$", (REPOSITORY / ".ci" / "run").read_text())
    defined = {
        str(path.relative_to(REPOSITORY))
        for path in (REPOSITORY / "tests").rglob("*.py")
        if re.search(r"(?m)^\s*(async )?def test_|^Test\w* = ", path.read_text())
    }
    if left_out := defined.difference(*map(files_run_by, targets)):
        sys.exit(f"CI runs {', '.join(targets)}, and none of them runs: {', '.join(sorted(left_out))}")
    print(f"CI runs all {len(defined)} test files.")


if __name__ == "__main__":
    main()
