"""The bundled specs pass, and between them they make every rule of the client fire."""

import subprocess
import sys
from itertools import combinations
from pkgutil import resolve_name

import pytest

from everypath.machines.client import client
from everypath.specs import BUNDLED
from everypath.specs.client import FEATURES, GROUPS


@pytest.mark.timeout(400)
def test_every_search_is_exhaustive_and_passes_and_every_rule_fires():
    done = subprocess.run([sys.executable, "-m", "everypath", "check", "--bundled"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert "warning" not in done.stdout.lower()
    *lines, unfired, total = done.stdout.splitlines()
    assert BUNDLED.keys() <= {line.partition(": pass (")[0] for line in lines}
    count = sum(len(resolve_name(target)()) for target in BUNDLED.values())
    assert total == f"{count} checked: {count} pass"
    # A run always releases its lease before it ends, so none is ever asked about after its end.
    assert (done.stdout.count(" at everypath/"), unfired.split()[:2]) == (1, ["run:", "confess"])


def test_every_machine_is_covered_by_one_of_the_bundled_specs():
    covered = {name for target in BUNDLED.values() for spec in resolve_name(target)() for name in spec.covers}
    assert client().members.keys() <= covered


def test_every_pair_of_features_meets_in_a_search():
    met = {frozenset(pair) for group in GROUPS for pair in combinations(group, 2)}
    assert met == {frozenset(pair) for pair in combinations(FEATURES, 2)}
