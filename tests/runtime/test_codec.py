"""Values come back from JSON as they were, types included, and a file cannot import anything."""

import math
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import msgspec
import pytest
import shop
from hypothesis import given, settings
from hypothesis import strategies as st

from everypath import Machine, State, Value
from everypath.runtime.codec import Codec
from everypath.runtime.formats import FormatError


class Undeclared(Value):
    inside: object


ATOMS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**80), 2**80),
    st.floats(allow_nan=False),
    st.text(st.characters(exclude_categories=())),
    st.binary(),
    st.sampled_from([*shop.Size, shop.Extras.MILK, shop.Extras.MILK | shop.Extras.SUGAR, shop.Extras(0), shop.Pay]),
    st.sampled_from([Decimal("1.10"), UUID(int=5), date(2030, 1, 2), datetime(2030, 1, 2, tzinfo=UTC), Path("a/b")]),
    st.just(shop.Address("\udc80", shop.Point(1, 2))),
    st.just(timedelta(1.5)),
)
HASHABLE = st.recursive(
    ATOMS, lambda inner: st.lists(inner).map(tuple) | st.frozensets(inner, max_size=1) | inner.map(Undeclared)
)
DICTS = st.dictionaries(st.just("$") | HASHABLE, HASHABLE, max_size=2)
VALUES = HASHABLE | st.lists(HASHABLE, max_size=2) | DICTS | DICTS.map(frozendict)


def through_json(value, machines=None):
    machines = machines or shop.shop().machines
    return Codec(machines).decode(msgspec.json.decode(msgspec.json.encode(Codec(machines).encode(value))))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_a_value_comes_back_with_its_types(value):
    assert repr(through_json(shop.Order(1, value))) == repr(shop.Order(1, value))


def test_a_float_that_json_lacks_and_a_set_in_any_order():
    assert math.isnan(through_json(math.nan))
    encode = Codec([]).encode
    assert encode(frozenset([0, 8, "a"])) == encode(frozenset([8, 0, "a"]))


def test_two_classes_from_one_statement_stay_apart():
    def make():
        class Only(State): ...

        return Machine("m", initial=Only)

    machines = [make(), make()]
    states = tuple(machine.first_state() for machine in machines)
    assert through_json(states, machines) == states


def test_a_class_that_has_moved_to_another_module_is_found():
    assert Codec(shop.shop().machines).decode({"$": "old.home:Lapsed", "order": 1}) == shop.Lapsed(1)


@pytest.mark.parametrize("name", ["this:s", "subprocess:Popen", "builtins:eval", "pathlib:Path"])
def test_a_file_can_name_no_other_class(name):
    for data in ({"$": name}, {"$": "class", "value": name}):
        with pytest.raises(FormatError, match="have no class"):
            Codec(shop.shop().machines).decode(data)
    assert "this" not in sys.modules
