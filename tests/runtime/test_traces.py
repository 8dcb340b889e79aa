"""A trace holds all that is needed to do the same again, and no secret."""

import tracemalloc
from itertools import chain, cycle, islice

import pytest
from shop import Order, Pay, Print, Till, add, shop, till

from everypath import Driver, RefusedError, Secret, VirtualClock, replace
from everypath.adapters.recording import recording
from everypath.runtime.formats import FormatError
from everypath.runtime.playback import Playback
from everypath.runtime.trace import Recorder


@pytest.fixture
def trace(tmp_path):
    path, clock = tmp_path / "shop.jsonl", VirtualClock()

    def perform(effect):
        return Pay(2) if effect == Print("prepaid") else None

    with Driver(shop(price=7), perform, clock=clock, delays={"grace": 5}, trace=path) as driver:
        driver.send(Order(1, "line\u2028and\nmore"))
        clock.advance(1.5)
        driver.send(Order(2, "prepaid"))
        with pytest.raises(RefusedError):
            driver.send(Pay(9))
        clock.advance(10)
    return path


def play(data, system=None):
    return list(Playback(data.splitlines(keepends=True)).play(system or shop()))


def test_a_run_is_reproduced_with_its_settings_its_times_and_its_errors(trace):
    played = play(trace.read_bytes())
    assert [(one.at, one.input, one.differs) for one in played] == [
        (0, "start", None),
        (0, "send", None),
        *[(1.5, "send", None)] * 3,
        (5, "expire", None),
        (11.5, "end", None),
    ]
    assert played[3].steps[-1].after == Till(7, 7)
    assert isinstance(played[4].error, RefusedError)
    assert trace.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("takings", [8, 7.0])
def test_a_change_to_a_machine_shows_at_its_line(trace, takings):
    rules = [replace(r, handler=lambda *_: Till(takings, 7)) if r.handler is add else r for r in till.rules]
    last = play(trace.read_bytes(), shop().with_machine(till.with_rules(rules)))[-1]
    assert (last.line, last.differs[0], last.differs[2][-1]) == (5, "changes", ("till", None, Till(takings, 7)))


def test_a_bom_crlf_blank_lines_and_spaces_change_nothing(trace):
    data = b"\xef\xbb\xbf\r\n" + trace.read_bytes().replace(b"\n", b"\r\n \r\n").replace(b'":', b'": ')
    assert [(one.value, one.differs) for one in play(data)] == [(one.value, None) for one in play(trace.read_bytes())]


def test_a_trace_that_is_cut_anywhere_within_a_line_names_it(trace):
    data = trace.read_bytes()
    for size in range(1, len(data) - 1, 7):
        if b"\n" not in data[size - 1 : size + 1]:
            line = data[:size].count(b"\n") + 1
            with pytest.raises(FormatError, match=f"^line {line} is cut off"):
                play(data[:size])


def test_secrets_and_foreign_objects_are_withheld_and_it_still_replays(tmp_path):
    done = []
    with Driver(shop(), done.append, clock=VirtualClock(), trace=tmp_path / "t") as driver:
        for number, note in enumerate([Secret("hunter2"), {"key": [Secret("hunter2")]}, ValueError("hunter2")]):
            driver.send(Order(number, note))
    assert done[1] == Print("hunter2")
    data = (tmp_path / "t").read_bytes()
    assert b"hunter2" not in data
    assert [one.differs for one in play(data)] == [None] * 5


def test_a_restored_system_and_a_bare_dispatcher_can_be_traced(tmp_path):
    with recording(shop(), tmp_path / "first") as dispatcher:
        steps = []
        dispatcher.watch = steps.append
        dispatcher.start()
        dispatcher.send(Order(1))
    assert [one.steps for one in play((tmp_path / "first").read_bytes())][1][0].after == steps[0].after
    with Driver(shop(), lambda effect: None, clock=VirtualClock()) as driver:
        driver.send(Order(1))
        saved = driver.dump()
    with Driver(shop(), lambda effect: None, clock=VirtualClock(), restore=saved, trace=tmp_path / "second") as driver:
        driver.send(Pay(1))
    played = play((tmp_path / "second").read_bytes())
    assert [(one.input, one.error, one.differs) for one in played] == [
        (kind, None, None) for kind in ("restore", "send", "end")
    ]


def test_an_earlier_trace_is_never_overwritten(trace):
    before = trace.read_bytes()
    with pytest.raises(FileExistsError), Driver(shop(), print, clock=VirtualClock(), trace=trace):
        pass
    assert trace.read_bytes() == before


def test_a_full_disk_stops_the_trace_and_not_the_system():
    def write(line):
        raise OSError("No space left on device")

    recorder = Recorder(shop(), write=write, now=lambda: 0)
    recorder.start()
    assert Print("tea") in recorder.send(Order(1, "tea"))
    with pytest.raises(FormatError, match="stops early: No space"):
        recorder.close()


def test_a_driver_says_as_it_closes_that_its_trace_is_not_whole(tmp_path):
    endless = []
    endless.append(endless)
    driver = Driver(shop(), lambda effect: None, clock=VirtualClock(), trace=tmp_path / "t")
    with pytest.raises(FormatError, match="stops early"), driver:
        driver.send(Order(1, endless))
        driver.send(Pay(1))
    assert driver.state("till") == Till(3, 3)


def test_memory_does_not_grow_with_the_trace():
    lines = []
    recorder = Recorder(shop(price=0), write=lines.append, now=lambda: 0)
    recorder.start()
    recorder.send(Order(1))
    recorder.send(Pay(1))
    played = Playback(chain(lines[0].splitlines(), cycle(lines[1:]))).play(shop())
    tracemalloc.start()
    try:
        assert sum(one.differs is None for one in islice(played, 200)) == 200
        early = tracemalloc.get_traced_memory()[0]
        assert sum(one.differs is None for one in islice(played, 3000)) == 3000
        assert tracemalloc.get_traced_memory()[0] - early < 20_000
    finally:
        tracemalloc.stop()
