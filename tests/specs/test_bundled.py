"""The bundled specs pass, and between them they make every rule of the client fire."""

import json
import subprocess
import sys
from itertools import combinations
from pkgutil import resolve_name

import pytest

from everypath.machines.client import client
from everypath.specs import BUNDLED
from everypath.specs.client import FEATURES, GROUPS

EVERYTHING_COVERED = """
from pkgutil import resolve_name

from everypath import Spec
from everypath.machines.client import client
from everypath.specs import BUNDLED


def bundled() -> list[Spec]:
    specs = [spec for target in BUNDLED.values() for spec in resolve_name(target)()]
    for spec in specs:
        spec.covers |= set(client().members)
    return specs
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundled") / "covered.py"
    path.write_text(EVERYTHING_COVERED)
    done = subprocess.run([sys.executable, "-m", "everypath", "check", path, "--json"], capture_output=True, text=True)
    assert not done.stderr
    return {line["spec"]: line for line in map(json.loads, done.stdout.splitlines())}


pytestmark = pytest.mark.timeout(400)


def test_every_search_is_exhaustive_and_passes(results):
    assert BUNDLED.keys() <= results.keys()
    assert {name: line["verdict"] for name, line in results.items() if line["verdict"] != "pass"} == {}
    assert {name: line["warnings"] for name, line in results.items() if line["warnings"]} == {}


def test_every_rule_of_the_client_fires(results):
    unfired = {name: {(rule["machine"], rule["name"]) for rule in line["unfired"]} for name, line in results.items()}
    whole = [rules for name, rules in unfired.items() if "client" in dict(results[name]["components"])]
    nowhere = set.intersection(*whole)
    nowhere -= {rule for rule in nowhere if rule[0] == "owner-lease"} - unfired["owner-lease/claimants"]
    # A run always releases its lease before it ends, so none is ever asked about after its end.
    assert nowhere == {("run", "confess")}


def test_every_machine_is_covered_by_one_of_the_bundled_specs():
    covered = {name for target in BUNDLED.values() for spec in resolve_name(target)() for name in spec.covers}
    assert client().members.keys() <= covered


def test_every_pair_of_features_meets_in_a_search():
    met = {frozenset(pair) for group in GROUPS for pair in combinations(group, 2)}
    assert met == {frozenset(pair) for pair in combinations(FEATURES, 2)}
