"""Wherever a model keeps its state, the check either follows it there or refuses. It never passes."""

import datetime
import functools
import itertools
import logging
import random
import subprocess
import sys
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

import pytest
from transitions import Machine, State

from everypath import Spec, check, render
from everypath.adapters.transitions import from_transitions


class Model: ...


def machine_with(condition, model=None, **options):
    """It reaches `bad` only if the condition holds, and it does not the first time."""
    model = model or Model()
    Machine(model, ["good", "bad"], "good", auto_transitions=False, **options).add_transition(
        "go", "good", "bad", conditions=condition
    )
    return model


def checked(model, **options):
    spec = Spec("hidden")
    part = spec.add(from_transitions(model, idle="good", **options))
    spec.always(part, name="stays good")(lambda state: state.is_in("good"))
    return check(spec)


def refusal(model, **options):
    result = checked(model, **options)
    assert result.verdict == "fail" and "cannot be checked as it is" in result.counterexample.cause, str(result)
    return result.counterexample.cause


def third(items):
    items.append(0)
    return len(items) >= 3


COUNT, NESTED, TOGGLE = 0, {"deep": [SimpleNamespace(items=[])]}, False
FROZEN = frozendict(items=[])
TICKS, STREAM = itertools.count(), (n for n in range(9))


def rebinds_a_global():
    global COUNT
    COUNT += 1
    return COUNT % 3 == 0


def toggles_a_global():
    global TOGGLE
    TOGGLE = not TOGGLE
    return not TOGGLE


def keeps_a_default(items=[]):  # noqa: B006
    return third(items)


def keeps_an_attribute():
    keeps_an_attribute.calls = getattr(keeps_an_attribute, "calls", 0) + 1
    return keeps_an_attribute.calls % 3 == 0


def uses_a_module():
    import _elsewhere

    return third(_elsewhere.items)


def closure():
    calls = 0

    def counts():
        nonlocal calls
        calls += 1
        return calls >= 3

    return counts


class Slotted:
    __slots__ = ("calls",)

    def counts(self):
        self.calls = getattr(self, "calls", 0) + 1
        return self.calls >= 3


class Shared:
    calls = 0

    @classmethod
    def counts(cls):
        cls.calls += 1
        return cls.calls % 3 == 0


@pytest.mark.parametrize(
    ("condition", "named"),
    [
        (rebinds_a_global, "the global COUNT"),
        (toggles_a_global, "the global TOGGLE"),
        (lambda: third(NESTED["deep"][0].items), "NESTED['deep'].items"),
        (lambda: third(globals()["NES" + "TED"]["deep"][0].items), "NESTED"),
        (lambda: third(FROZEN["items"]), "FROZEN['items']"),
        (keeps_a_default, "a default argument of keeps_a_default"),
        (keeps_an_attribute, "keeps_an_attribute.calls"),
        (uses_a_module, "_elsewhere.items"),
        (closure(), "calls, in the closure of counts"),
        (functools.partial(third, []), "func"),
        (Slotted().counts, ".calls"),
        (Shared.counts, "Shared.calls"),
        (lambda: next(TICKS) % 3 == 2, "`TICKS`, a count that cannot be rewound"),
        (lambda: next(STREAM) > 7, "generator"),
        (lambda: random.random() < 1e-9, "Random.random()"),
        (random.Random(0).random, "Random.random()"),
        (lambda: time.time() < 0, "time()"),
        (lambda: datetime.datetime.now().year < 0, "datetime.now()"),
        (lambda: threading.Thread().start(), "start_"),
    ],
)
def test_state_outside_the_model_is_refused_by_name(condition, named, monkeypatch):
    monkeypatch.setitem(sys.modules, "_elsewhere", ModuleType("_elsewhere"))
    sys.modules["_elsewhere"].items = []
    assert named in refusal(machine_with(condition))


def test_io_is_stopped_before_it_happens_even_if_the_machine_handles_exceptions(tmp_path):
    path = tmp_path / "written"
    for act in (lambda: path.write_text("x"), lambda: subprocess.run(["touch", str(path)])):
        assert "reaches outside" in refusal(machine_with(act, on_exception=act, finalize_event=act))
    assert not path.exists()


def test_a_refusal_cannot_be_swallowed():
    def quietly():
        try:
            return random.random() < 0
        except BaseException:
            return False

    assert "Random.random()" in refusal(machine_with(quietly))


def test_a_file_that_is_read_on_is_refused(tmp_path):
    (tmp_path / "lines").write_text("no\nno\nyes\n")
    with open(tmp_path / "lines") as lines:
        assert "cannot be rewound" in refusal(machine_with(lambda: next(lines) == "yes\n"))


def test_a_machine_that_changes_its_own_definition_is_refused():
    machine = Machine(states=["good", "bad"], initial="good")
    machine.add_transition("go", "good", None, after=lambda: machine.add_transition("on", "good", "bad"))
    refusal(machine)

    state = State("good")
    state.calls = []
    machine = Machine(states=[state, "bad"], initial="good", send_event=True)
    machine.add_transition("go", "good", "bad", conditions=lambda event: third(event.state.calls))
    assert "calls" in refusal(machine)


def test_an_attribute_that_appears_is_refused_until_it_is_declared():
    def counts():
        vars(model)["calls"] = vars(model).get("calls", 0) + 1
        return vars(model)["calls"] >= 3

    model = machine_with(counts)
    assert "attribute `calls`" in refusal(model)
    assert len(checked(model, attributes="calls").counterexample) == 3


def test_an_attribute_that_cannot_be_copied_is_refused_but_still_drawn():
    model = machine_with(lambda: False)
    model.file = sys.__stdin__ or iter(())
    assert "`file` holds a" in refusal(model)
    assert "good" in render.mermaid(from_transitions(model))
    assert checked(model, ignore="file").verdict == "pass"


def test_what_is_ignored_may_not_decide_or_be_kept():
    class Counting:
        calls, kept = 0, 0

        def compare(self):
            self.calls += 1
            return self.calls >= 3

        def keep(self):
            self.kept = self.calls + 1

        def is_set(self):
            return self.calls is None

    for condition in ("compare", "is_set"):
        assert "`calls` is ignored" in refusal(machine_with(condition, Counting()), ignore="calls", calls="go")
    assert "`kept` takes its value" in refusal(machine_with("keep", Counting()), ignore="calls", calls="go")
    assert "`compare` is ignored" in refusal(machine_with("compare", Counting()), ignore="compare", calls="go")


@dataclass(slots=True)
class Box:
    calls: int = 0


def bump(box):
    box.calls += 1
    return box.calls >= 3


@pytest.mark.parametrize(
    ("value", "condition"),
    [
        (list, third),
        (deque, third),
        (bytearray, third),
        (lambda: {"a": ([],)}, lambda held: third(held["a"][0])),
        (set, lambda held: held.add(len(held)) or len(held) >= 3),
        (Counter, lambda held: held.update("a") or held["a"] >= 3),
        (Box, bump),
        (lambda: SimpleNamespace(calls=0), bump),
        (closure, lambda held: held()),
        (lambda: [0], lambda held: held.append({int: 0.0, float: False, bool: 1}[type(held.pop())]) or held[0] == 1),
    ],
)
def test_state_in_the_models_attributes_is_followed(value, condition):
    model = machine_with(lambda: condition(model.held))
    model.held = value()
    result = checked(model)
    assert (result.counterexample.property, len(result.counterexample)) == ("stays good", 3), str(result)


def test_sharing_is_part_of_the_state():
    def share():
        if model.a is not model.b:
            model.b = model.a
        else:
            model.a.append(0)
        return model.b == [0]

    model = machine_with(share)
    model.a, model.b = [], []
    assert checked(model).counterexample.property == "stays good"


def test_an_object_that_the_model_drops_but_a_callback_keeps_is_followed():
    def drop():
        model.items = []
        return third(items)

    model, items = machine_with(drop), []
    model.items = items
    assert len(checked(model).counterexample) == 3


def test_equal_objects_outside_are_told_apart():
    first, second = Model(), Model()

    def advance():
        was, model.mode = model.mode, second if model.mode is first else first
        return was is second

    model = machine_with(advance)
    model.mode = None
    assert checked(model).counterexample.property == "stays good"


def test_a_captured_object_is_followed():
    items = []
    result = checked(machine_with(lambda: third(items)), capture={"items": items})
    assert "bad(items=[0, 0, 0])" in str(result) and items == []


def test_logging_printing_locks_and_constants_are_no_obstacle():
    lock, limits = threading.Lock(), {"most": [3]}

    def harmless():
        with lock:
            logging.getLogger(__name__).error("checking %s", datetime.date(2000, 1, 1).isoformat())
            print("checking")
            return sorted(limits["most"]) == [4]

    assert checked(machine_with(harmless)).verdict == "pass"


def test_a_list_inside_a_frozendict_is_part_of_the_state():
    model = Model()
    model.tables = frozendict(items=[])
    assert checked(machine_with(lambda: third(model.tables["items"]), model)).counterexample.property == "stays good"


def test_what_a_lazy_import_brings_is_watched(tmp_path, monkeypatch):
    (tmp_path / "_later.py").write_text("limit, items = 3, []")
    monkeypatch.syspath_prepend(tmp_path)
    module = {"third": third}
    source = "lazy from _later import limit\nlazy import _later\n"
    source += "reads = lambda: limit < 0\nwrites = lambda: third(_later.items)"
    exec(compile(source, tmp_path / "app.py", "exec"), module)
    assert checked(machine_with(module["reads"])).verdict == "pass"
    assert "_later.items" in refusal(machine_with(module["writes"]))
