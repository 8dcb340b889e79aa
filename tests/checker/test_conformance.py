import gc
import random
import runpy

import pytest
from checking_rig import everypath, example, objects, refusal
from small_specs import Message, machine, recorder, sender

from everypath import Spec, conform
from everypath.checker import following
from everypath.checker.model import Model, Port
from everypath.runtime.formats import FormatError

SHOP = """
from everypath import Effect, Event, Machine, Next, Spec, State, System, Uncovered

class Of(Event):
    order: str
class Placed(Of): ...
class Paid(Of): ...
class Packed(Of): ...
class Audited(Of): ...
class Shipped(Effect):
    order: str

class Absent(State): ...
class Unpaid(State): ...

order = Machine("order", initial=Absent)
order.refuse(State, Event, because="it is out of order")

@order.on
def place(state: Absent, event: Placed) -> Unpaid:
    return Unpaid()

@order.on
def pack(state: Unpaid, event: Paid) -> Next[Absent, Packed]:
    return Absent(), Packed(event.order)

_shop = System("shop")
_shop.add(order, key="order")

@_shop.wire
def ship(event: Packed) -> Shipped:
    return Shipped(event.order)

def shop(room: int = 2) -> Spec:
    spec = Spec("shop")
    spec.always(spec.add(_shop), name="there is room")(lambda shop: len(shop.all(order)) <= room)
    return spec

def read(line: str) -> Placed | Paid | Audited | Shipped | None:
    print("chatter")
    if line.startswith("#"):
        return None
    kind, name = line.split()
    if kind == "Refunded":
        raise Uncovered("the spec has no refunds")
    return globals()[kind](name)
"""
GOOD = "# opened\nPlaced é\nPlaced b\nPaid é\nShipped é\n"


@pytest.fixture
def judge(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    shop = runpy.run_path(str(tmp_path / "shop.py"))

    def judge(data, **options):
        (tmp_path / "log").write_bytes(data if isinstance(data, bytes) else data.encode())
        return conform(shop["shop"](), tmp_path / "log", shop["read"], **options)

    judge.shop = shop
    return judge


@pytest.mark.parametrize(
    ("more", "verdict", "line", "reason"),
    [
        ("", "conforms", None, ""),
        ("Paid b\n", "conforms", None, ""),
        ("Shipped b\nPaid b\n", "violates", 6, "Shipped(order='b') cannot come here; the spec can emit nothing"),
        ("Paid b\nPlaced c\n", "violates", 7, "the spec can only emit Shipped(order='b')"),
        ("Paid é\n", "violates", 6, "it is out of order"),
        ("Placed c\nPlaced d\n", "violates", 7, 'it breaks "there is room"'),
        ("Refunded é\n", "uncovered", 6, "the spec has no refunds"),
        ("Audited é\n", "uncovered", 6, "no part of the spec takes Audited(order='é')"),
    ],
)
def test_the_verdict_names_the_first_line_that_does_not_fit(judge, more, verdict, line, reason):
    found = judge(GOOD + more)
    assert (found.verdict, found.line, bool(found)) == (verdict, line, verdict == "conforms")
    assert reason in found.reason


def test_a_log_with_no_event_is_no_pass(judge):
    assert [judge(text).verdict for text in ("", "# nothing\n")] == ["uncovered", "uncovered"]


def test_a_log_as_windows_saves_it_reads_the_same(judge):
    assert judge("\ufeff" + GOOD.replace("\n", "\r\n \r\n")) == judge(GOOD) == judge(GOOD.rstrip())
    assert judge("\ufeff\r\n" + GOOD + "\r\nPaid é\r\n").line == 8


def test_a_line_that_is_cut_off_or_unreadable_is_named(judge):
    for cut in 2, 5:
        with pytest.raises(FormatError, match="line 5 is cut off"):
            judge(GOOD.encode()[:-cut])
    with pytest.raises(FormatError, match="line 6 cannot be read: KeyError"):
        judge(GOOD + "Lost b\n")
    assert "may be cut off" in judge(GOOD + "Placed c1\nPaid c").reason


def test_events_between_members_are_compared_if_they_are_logged(judge):
    packed = "Placed a\nPaid a\nPacked a\nShipped a\n"
    with pytest.raises(FormatError, match=r"line 3 .* Packed, which is not among the logged"):
        judge(packed)
    logged = judge.shop["Of"] | judge.shop["Shipped"]
    assert (judge(packed, logged=logged).verdict, judge(GOOD, logged=logged).line) == ("conforms", 5)


def test_moves_that_the_log_does_not_show_are_filled_in():
    """It has only the acks, and so none of the frames, losses, repeats and timers."""
    protocol = example("alternating_bit")(3)
    (ack,) = protocol.machines[0].table.events

    def line(bits):
        return conform(protocol, list(bits), lambda bit: ack(int(bit)), logged=ack).line

    assert [line(bits) for bits in ("010", "00011100", "1", "0101")] == [None, None, 1, 4]


def test_every_run_of_a_spec_conforms_to_it():
    spec, chance = example("client_server")(), random.Random(0)
    model = Model(spec)
    for _ in range(5):
        move, said = model.starts()[0], []
        for _ in range(60):
            for step in move.steps:
                if step.port.component < len(spec.parts):
                    outcome = model.components[step.port.component].outcomes(step.before, step.port.message)
                    said += [model.events.values[event] for event in outcome[step.choice].emitted]
            move = chance.choice(model.moves(move.target) or [move._replace(steps=())])
        assert (
            conform(spec, map(str, range(len(said))), lambda line, said=said: said[int(line)]).events == len(said) > 0
        )


def numbers(spec, text, **options):
    return conform(spec, list(text), lambda line: Message(int(line)), **options)


def test_what_the_world_of_the_spec_never_does_is_uncovered():
    spec = Spec("world")
    spec.add(sender("sender", 1, 2))
    assert (numbers(spec, "13").verdict, numbers(spec, "13", assumed=Message).verdict) == ("violates", "uncovered")


def test_a_log_that_outgrows_a_channel_or_the_search_is_uncovered(monkeypatch):
    spec = Spec("narrow")
    spec.add(machine("burst", send=lambda n: [[1, Message(1), Message(2)]] * (n == 0)))
    spec.channel(spec.add(recorder()), capacity=1)
    assert numbers(spec, "12").verdict == "uncovered"

    spec = Spec("slow")
    spec.add(machine("slow", step=lambda n: [[n + 1, Message(1)] if n == 50 else n + 1] * (n < 60)))
    assert numbers(spec, "1").verdict == "conforms"
    monkeypatch.setattr(following, "MAX_HIDDEN", 20)
    assert numbers(spec, "1").verdict == "uncovered"


def test_nothing_is_kept_of_ids_that_are_over(judge, monkeypatch):
    monkeypatch.setattr(following, "_REMEMBERED", 50)

    def ports():
        gc.collect()
        return sum(type(one) is Port for one in gc.get_objects())

    def log():
        before = ports()
        yield "Placed open"
        yield from (f"{kind} {number}" for number in range(500) for kind in ("Placed", "Paid", "Shipped"))
        assert ports() - before < 100
        yield "Placed open"

    assert conform(judge.shop["shop"](), log(), judge.shop["read"]).line == 1502


def test_the_command_takes_a_spec_and_a_reader(judge, tmp_path):
    for name, text in {"good": GOOD, "odd": "Refunded a\n", "cut": "Plac"}.items():
        (tmp_path / name).write_text(text)

    def run(*arguments):
        return everypath("conform", "--spec", "shop.py", "--read", "shop.py:read", *arguments, cwd=tmp_path)

    assert [(done := run("good")).returncode, done.stdout] == [0, "good: conforms (4 events)\n"]
    assert run("good", "odd").returncode == 3
    done = run("good", "odd", "--set", "room=1", "--json")
    verdicts = [(line["file"], line["verdict"], line["line"]) for line in objects(done.stdout)]
    assert (done.returncode, verdicts) == (1, [("good", "violates", 3), ("odd", "uncovered", 1)])
    done = run("cut", "gone", "good")
    assert (done.returncode, done.stdout) == (2, "good: conforms (4 events)\n")
    assert "cut: line 1 is cut off" in done.stderr and "gone: No such file" in done.stderr
    assert "needs both" in refusal(everypath("conform", "good", "--spec", "shop.py", cwd=tmp_path))
    assert "takes a function" in refusal(run("good", "--read", "shop.py"))
