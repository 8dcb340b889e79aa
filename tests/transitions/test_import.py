"""A `transitions` machine is checked by running it, so the search must find just what running it can."""

import asyncio
import random
import weakref
from enum import Enum

import pytest
from transitions import Machine, MachineError
from transitions.extensions import AsyncMachine, GraphMachine, HierarchicalMachine, LockedMachine
from transitions.extensions.asyncio import AsyncTimeout
from transitions.extensions.states import Retry, Timeout, Volatile, add_state_features

import everypath
from everypath import DefinitionError, Event, Next, RefusedError, Spec, State, check, render
from everypath.adapters.transitions import from_transitions


def reached(machine, view=lambda state: state.state):
    seen, spec = set(), Spec("reach")
    spec.always(spec.add(machine), name="anything")(lambda state: seen.add(view(state)) is None)
    result = check(spec)
    assert result.verdict == "pass", str(result)
    return seen


def alone(machine, test=lambda state: True, **options):
    spec = Spec("alone", **options)
    spec.always(spec.add(machine), name="the property")(test)
    return check(spec)


def titles(result):
    return [scene.title.rpartition(" ")[2] for scene in result.counterexample.scenes[1:]]


class Tally:
    """Its callbacks depend on their order, and set off more triggers."""

    def __init__(self):
        self.n, self.depth = 0, 0

    def odd(self):
        return self.n % 2 == 1

    def inc(self):
        self.n = (self.n + 1) % 3

    def dbl(self):
        self.n = self.n * 2 % 3

    def chain(self):
        if self.depth == 0 and self.n == 1:
            self.depth = 1
            self.trigger("y")


def random_model(seed):
    rng = random.Random(seed)
    nested, queued = seed % 2, seed % 3 == 0

    def some():
        return rng.sample(["inc", "dbl", "chain"], rng.choice([0, 0, 1, 2]))

    def state(name, **more):
        return {"name": name, "on_enter": some(), "on_exit": some(), **more}

    def region(name):
        return state(name, children=[state("u"), state("v")], initial="u", transitions=[[rng.choice("xz"), "u", "v"]])

    states, names = [state(name) for name in "abcd"], list("abcd")
    if nested:
        states[2:] = [state("c", children=[state("m"), state("n")]), state("d", parallel=[region("p"), region("q")])]
        names += ["c_m", "c_n", "d_p_v"]
    model = Tally()
    machine = (HierarchicalMachine if nested else Machine)(
        model, states, "a", queued=queued, auto_transitions=False, ignore_invalid_triggers=seed % 5 > 0
    )
    machine.add_transition("y", "*", "=" if nested else rng.choice(["=", None, "b"]), after="dbl")
    if not nested:
        machine.add_ordered_transitions(trigger="z", unless="odd")
    for _ in range(8):
        source, dest = rng.choice([*names, "*"]), rng.choice([*names, None])
        tests = {rng.choice(["conditions", "unless"]): "odd"} if rng.random() < 0.4 else {}
        machine.add_transition(rng.choice("xz"), source, dest, prepare=some()[:1], before=some(), after=some(), **tests)
    return model


def flat(value):
    return tuple(map(flat, value)) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("seed", range(16))
def test_the_states_found_are_those_that_fresh_runs_of_the_library_reach(seed):
    def view(model):
        return flat(model.state), model.n, model.depth

    paths = {view(random_model(seed)): ()}
    waiting = [()]
    for path in waiting:
        for trigger in "xyz":
            model = random_model(seed)
            for step in (*path, trigger):
                try:
                    model.trigger(step)
                except MachineError:
                    continue
            if paths.setdefault(view(model), (*path, trigger)) == (*path, trigger):
                waiting.append((*path, trigger))

    machine = from_transitions(random_model(seed), idle=list("abcd"))
    assert reached(machine, view) == paths.keys()
    assert render.mermaid(machine) and render.dot(machine) and render.table(machine)


class Account:
    def __init__(self, cls=Machine, **options):
        self.failures, self.history = 0, []
        self.machine = cls(self, ["open", "locked", "closed"], "open", **options)
        self.machine.add_transition("fail", "open", "locked", prepare="count", conditions="too_many")
        self.machine.add_transition("unlock", "locked", "open", after="forgive")
        self.machine.add_transition("close", "*", "closed")

    def count(self):
        self.failures += 1

    def too_many(self):
        return self.failures >= 3

    def forgive(self):
        self.failures = 0
        self.history[:] = ["forgiven"]


@pytest.mark.parametrize(
    "options",
    [{}, {"cls": LockedMachine}, {"cls": HierarchicalMachine}, {"cls": GraphMachine, "graph_engine": "mermaid"}],
)
def test_a_broken_property_has_the_shortest_story_and_the_model_is_left_alone(options):
    account = Account(**options)
    history, before = account.history, dict(vars(account.machine))
    result = alone(from_transitions(account), lambda state: state.history == [])
    assert titles(result) == ["fail", "fail", "fail", "unlock"]
    assert "open(failures=0, history=['forgiven'])" in str(result)
    assert (account.state, account.failures, history) == ("open", 0, []) and account.history is history
    assert vars(account.machine) == before
    assert account.close() and account.is_closed()


def test_a_state_with_no_way_on_is_a_deadlock_unless_none_is_declared():
    machine = Machine(states=["a", "b", "c"], initial="a", transitions=[["go", "a", "b"], ["end", "a", "c"]])
    assert alone(from_transitions(machine)).verdict == "pass"
    machine.add_transition("go", "b", "c", conditions=lambda: False)
    assert alone(from_transitions(machine)).counterexample.property == "no deadlock"
    result = alone(from_transitions(machine, idle="b"))
    assert result.verdict == "pass" and [rule.where.partition(" ")[2] for rule in result.unfired] == ["(b -> c)"]


@pytest.mark.parametrize("queued", [False, True])
@pytest.mark.parametrize("calls", [None, ["go"]])
def test_a_transition_that_only_a_callback_fires_has_fired(calls, queued):
    moves = [["go", "a", "b"], ["hop", "b", "c"], ["hop", "d", "c"]]
    machine = Machine(states=["a", {"name": "b", "on_enter": "hop"}, "c", "d"], initial="a", queued=queued)
    machine.add_transitions(moves)
    result = alone(from_transitions(machine, calls=calls))
    assert [rule.where.partition(" ")[2] for rule in result.unfired] == ["(d -> c)"]


def test_a_callback_that_raises_or_fires_an_invalid_trigger_fails():
    machine = Machine(states=["a", "b"], initial="a", transitions=[["go", "a", "b"]])
    machine.on_enter_b("go")
    assert "Can't trigger event go from state b" in alone(from_transitions(machine)).counterexample.cause


def test_an_invalid_trigger_is_tried_when_the_machine_handles_exceptions():
    machine = Machine(states=["a", "b", "error"], initial="a", transitions=[["go", "a", "b"]], on_exception="to_error")
    assert reached(from_transitions(machine)) == {"a", "b", "error"}


def test_queued_mode_changes_the_order():
    def order(queued):
        machine = Machine(states=["a", "b", "c"], initial="a", queued=queued, transitions=[["on", "b", "c"]])
        machine.seen = []
        machine.add_transition("go", "a", "b", after=lambda: machine.seen.append(machine.state))
        machine.on_enter_b("on")
        return reached(from_transitions(machine), lambda state: tuple(state.seen))

    assert (order(False), order(True)) == ({(), ("c",)}, {(), ("b",)})


class Light(Enum):
    RED, GREEN = 0, 1


def test_enum_states_under_another_attribute():
    machine = from_transitions(
        Machine(states=Light, initial=Light.RED, ordered_transitions=True, model_attribute="hue")
    )
    assert reached(machine, lambda state: (state.hue, state.is_in(Light.RED))) == {
        (Light.RED, True),
        (Light.GREEN, False),
    }
    with pytest.raises(DefinitionError, match="no state 'BLUE'"):
        machine.first_state().is_in("BLUE")


def test_parallel_regions_move_apart_and_are_drawn_as_boxes():
    def region(name):
        return {"name": name, "children": ["off", "on"], "initial": "off", "transitions": [[name, "off", "on"]]}

    states = ["idle", {"name": "busy", "parallel": [region("fan"), region("lamp")]}]
    hsm = HierarchicalMachine(
        states=states, initial="idle", transitions=[["go", "idle", "busy"], ["halt", "busy", "idle"]]
    )
    result = alone(
        from_transitions(hsm), lambda state: not (state.is_in("busy_fan_on") and state.is_in("busy_lamp_on"))
    )
    assert titles(result) == ["go", "fan", "lamp"]
    picture = render.mermaid(from_transitions(hsm, calls=()))
    assert "busy (parallel)" in picture.replace("#40;", "(").replace("#41;", ")") and picture.count("halt") == 1


def test_a_model_behind_a_weak_proxy_is_put_back_too():
    model = Tally()
    machine = Machine(weakref.proxy(model), ["a", "b"], "a", [["go", "a", "b"]], after_state_change="inc")
    assert reached(from_transitions(machine, calls="go"), lambda state: (state.state, state.n)) == {("a", 0), ("b", 1)}
    assert (model.state, model.n) == ("a", 0)


def test_two_machines_on_one_model_are_both_driven():
    class Model: ...

    model = Model()
    Machine(model, ["a", "b"], "a", [["go", "a", "b"]])
    Machine(
        model,
        ["x", "y"],
        "x",
        [{"trigger": "flip", "source": "x", "dest": "y", "conditions": "is_b"}],
        model_attribute="side",
    )
    assert reached(from_transitions(model), lambda s: s.state + s.side) == {"ax", "bx", "by"}


class Valve:
    def __init__(self):
        self.approved, self.pressure, self.opened = False, 0, 0
        self.machine = Machine(self, ["shut", "open"], "shut", [["shut", "open", "shut"]])
        self.machine.add_transition("open", "shut", "open", conditions=["approved", "is_safe"], after="note")

    def approve(self):
        self.approved = True

    def describe(self, language):
        return language

    def is_safe(self):
        return self.pressure < 5

    def note(self):
        self.opened += 1


def test_methods_that_change_the_model_are_called_too():
    assert titles(alone(from_transitions(Valve, ignore="opened"), lambda state: state.is_in("shut"))) == [
        "approve",
        "open",
    ]


def test_inputs_take_each_value():
    def states(**inputs):
        return reached(from_transitions(Valve, ignore="note", inputs=inputs, calls=["open", "shut"], idle="shut"))

    assert states(approved=[False, True], pressure=[9, 1]) == {"shut", "open"}
    assert states(approved=[False, True], pressure=[9, 5]) == {"shut"}
    assert states(approved=[True], is_safe=[False, True]) == {"shut", "open"}
    assert states(approved=[frozendict(by="ada"), True], pressure=[1]) == {"shut", "open"}


def test_a_counter_without_a_bound_cuts_the_search_short():
    result = alone(from_transitions(Valve, max_values=20))
    assert result.verdict == "incomplete" and "`opened` takes more than 20 values" in result.cut_short


class Till:
    def __init__(self):
        self.machine = Machine(self, ["due", "paid"], "due", [["reset", "paid", "due"]])
        self.machine.add_transition("pay", "due", "paid", before="take", after="thank")

    def take(self, amount):
        self.amount = amount

    def thank(self, amount):
        print("thanks")


def test_arguments_are_each_tried_and_asked_for():
    assert "give 'pay' its `arguments`" in alone(from_transitions(Till)).counterexample.cause
    machine = from_transitions(Till, arguments={"pay": [(1,), {"amount": 2}]})
    assert reached(machine, lambda state: state.amount or 0) == {0, 1, 2}


class Pay(Event):
    amount: int


class Thanks(Event):
    amount: int


class Shopping(State): ...


class Waiting(State): ...


class Home(State):
    paid: int


def test_it_talks_to_other_machines_in_a_spec():
    customer = everypath.Machine("customer", initial=Shopping, final=Home)
    customer.refuse(Shopping, Thanks, because="nothing was paid")

    @customer.may
    def pay(state: Shopping) -> Next[Waiting, Pay]:
        return Waiting(), Pay(7)

    @customer.on
    def leave(state: Waiting, event: Thanks) -> Home:
        return Home(event.amount)

    def shop(customers):
        till = from_transitions(Till, on={Pay: "pay"}, emits={"thank": lambda model: Thanks(model.amount)}, idle="due")
        spec = Spec("shop")
        spec.channel(spec.add(till))
        parts = [spec.add(customer) for _ in range(customers)]
        spec.fair(parts)
        spec.eventually(parts[0], name="served")(lambda state: state == Home(7))
        return check(spec)

    assert shop(1).verdict == "pass"
    assert shop(2).verdict == "fail"


def test_with_no_calls_it_steps_like_any_machine():
    machine = from_transitions(Account, calls=())
    (closed,) = machine.step(machine.first_state(), machine.events["close"]())
    assert closed.state == "closed"
    with pytest.raises(RefusedError, match="Can't trigger event unlock"):
        machine.step(closed, machine.events["unlock"]())


def test_several_instances_of_one_machine_are_independent():
    machine, spec = from_transitions(Account), Spec("three")
    for _ in range(3):
        spec.add(machine)
    one = alone(machine).states
    assert check(spec, reduce=False).states == one**3
    assert check(spec).verdict == "pass"


def featured(*features, base=Machine):
    return add_state_features(*features)(type("Featured", (base,), {}))


def test_a_timeout_is_a_timer():
    states = ["a", {"name": "b", "timeout": 5, "on_timeout": "to_late"}, "late"]
    machine = from_transitions(featured(Timeout)(states=states, initial="a", transitions=[["go", "a", "b"]]))
    assert reached(machine) == {"a", "b", "late"}
    for seconds, verdict in [(5, "pass"), (4, "fail")]:
        spec = Spec("timed", timed=True)
        spec.leads_to(spec.add(machine), when=lambda s: s.is_in("b"), within=seconds, name="ends")(
            lambda s: s.is_in("late")
        )
        assert check(spec).verdict == verdict


def test_entering_a_state_again_restarts_its_timeout():
    def verdict(dest):
        states = ["a", {"name": "b", "timeout": 5, "on_timeout": "to_late"}, "late"]
        machine = featured(Timeout)(states=states, initial="a", transitions=[["go", "a", "b"], ["poke", "b", dest]])
        spec = Spec("timed", timed=True)
        part = spec.add(from_transitions(machine))
        spec.leads_to(part, when=lambda s: s.is_in("b"), within=5, name="ends")(lambda s: s.is_in("late"))
        return check(spec).verdict

    assert (verdict(None), verdict("=")) == ("pass", "fail")


def test_retries_and_volatile_objects_are_state():
    states = ["a", {"name": "b", "retries": 2, "on_failure": "to_failed"}, "failed"]
    machine = featured(Retry, Volatile)(states=states, initial="a", transitions=[["go", ["a", "b"], "b"]])
    assert titles(alone(from_transitions(machine), lambda state: not state.is_in("failed"))) == ["go"] * 4


def test_an_async_machine_is_checked_only_as_sequential():
    async def slowly():
        await asyncio.sleep(3600)

    states = ["a", {"name": "b", "timeout": 5, "on_timeout": "to_late", "on_enter": slowly}, "late"]
    machine = featured(AsyncTimeout, base=AsyncMachine)(states=states, initial="a", transitions=[["go", "a", "b"]])
    assert "can overlap" in alone(from_transitions(machine)).counterexample.cause
    assert reached(from_transitions(machine, sequential=True)) == {"a", "b", "late"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calls": ["opne"]}, "no trigger or method 'opne'"),
        ({"ignore": ["opend"]}, "'opend' is no attribute"),
        ({"inputs": {"pressure": []}}, "one or more values"),
        ({"inputs": {"pressure": [1]}, "ignore": ["pressure"]}, "is in two of"),
        ({"arguments": {"open": [1, 2]}}, "list of tuples or of dicts"),
        ({"idle": ["ajar"]}, "no state 'ajar'"),
        ({"on": {"open": "open"}}, "subclass of Event"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(DefinitionError, match=message):
        from_transitions(Valve, **options)
