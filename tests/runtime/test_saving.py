"""A restored system carries on as the saved one would have."""

import asyncio
import json

import pytest
from shop import Lapsed, Order, Pay, Print, Till, Unpaid, shop

from everypath import Driver, EverypathError, Secret, VirtualClock
from everypath.runtime.formats import FormatError


def saved():
    with Driver(shop(), lambda effect: None, clock=(clock := VirtualClock())) as driver:
        for number, wait in [(3, 10), (2, 0), (1, 0), (4, 0.1)]:
            driver.send(Order(number, "tea"))
            clock.advance(wait)
        driver.send(Pay(4))
        return driver.dump()


def test_timers_keep_their_time_and_their_order_and_nothing_starts_again():
    done, clock = [], VirtualClock()
    with Driver(shop(), lambda effect: done.append((clock.time(), effect)), clock=clock, restore=saved()) as driver:
        assert driver.dump() == saved()
        assert (driver.state("till"), driver.state("order", 2)) == (Till(3, 3), Unpaid(2, "tea"))
        clock.advance(60)
    assert done == [(19.9, Lapsed(3)), (29.9, Lapsed(2)), (29.9, Lapsed(1))]


def test_on_asyncio_through_a_file_that_only_its_owner_can_read(tmp_path):
    path, done = tmp_path / "shop.json", []
    path.write_text("an older one")
    path.chmod(0o644)

    async def main():
        async with Driver(shop(), lambda effect: None, delays={"grace": 0.01}) as driver:
            driver.send(Order(1))
            driver.save(path)
        async with Driver(shop(), done.append, restore=path) as driver, asyncio.timeout(20):
            await driver.wait_for(lambda: done)

    asyncio.run(main())
    assert (done, path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == ([Lapsed(1)], 0o600, [path])


@pytest.mark.parametrize("note", [Secret("hunter2"), object()])
def test_what_cannot_be_saved_is_refused_and_the_old_file_stays(tmp_path, note):
    path = tmp_path / "shop.json"
    with Driver(shop(), lambda effect: None, clock=VirtualClock()) as driver:
        driver.save(path)
        before = path.read_bytes()
        driver.send(Order(1, note))
        with pytest.raises(FormatError, match=f"a {type(note).__name__} cannot be saved"):
            driver.save(path)
    assert path.read_bytes() == before


def test_it_cannot_be_saved_halfway_through_an_event():
    driver = Driver(shop(), lambda effect: effect == Print(None) and driver.dump(), clock=VirtualClock())
    with driver, pytest.raises(EverypathError, match="in the middle of an event"):
        driver.send(Order(1))


def restored(data, perform=lambda effect: None, clock=None):
    return Driver(shop(), perform, clock=clock or VirtualClock(), restore=data)


def test_a_file_as_windows_saves_it_reads_the_same():
    with restored(b"\xef\xbb\xbf\r\n" + saved().replace(b"\n", b"\r\n\r\n")) as driver:
        assert driver.dump() == saved()


def test_a_timer_that_the_machines_have_gained_starts_and_one_that_they_have_lost_does_not():
    done, clock = [], VirtualClock()
    with restored(saved().replace(b"Unpaid.lapse", b"Unpaid.older"), done.append, clock):
        clock.advance(29.99)
        assert done == []
        clock.advance(0.01)
    assert done == [Lapsed(1), Lapsed(2), Lapsed(3)]


def edited(change):
    document = json.loads(saved())
    change(document)
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\n".join(saved().splitlines()[:7]), "line 7 is cut off"),
        (b"\x80\x04pickle", "not JSON"),
        (b"\xef\xbb\xbf\r\n", "it is empty"),
        (b"[]", "not an everypath-snapshot"),
        (edited(lambda d: d.update(version=2)), "version 2"),
        (edited(lambda d: d.update(system="bank")), "'bank', not 'shop'"),
        (edited(lambda d: d["instances"].pop()), "no state for the member 'till'"),
        (edited(lambda d: d["instances"].append(d["instances"][0])), "two states"),
        (edited(lambda d: d["instances"][0].update(member="till")), "'till' has no state Unpaid"),
        (edited(lambda d: d["instances"][0].update(member="gone")), "no member 'gone'"),
        (edited(lambda d: d["instances"][-1].update(key=1)), "does not fit"),
        (edited(lambda d: d["instances"][0]["state"].pop("note")), "Missing required argument 'note'"),
        (edited(lambda d: d["timers"][0].update(seconds_left=-1)), "seconds_left"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(FormatError, match=cause), restored(data):
        pass


def test_the_error_names_the_file(tmp_path):
    (path := tmp_path / "shop.json").write_bytes(saved()[:40])
    with pytest.raises(FormatError, match=r"shop\.json: line 3 is cut off"), restored(path):
        pass


def test_the_states_of_a_keyed_member_are_a_view_that_cannot_be_changed():
    with restored(saved()) as driver:
        orders = driver.states("order")
        assert orders == {number: Unpaid(number, "tea") for number in (1, 2, 3)}
        driver.send(Pay(2))
        assert set(orders) == {1, 3}
        with pytest.raises(TypeError):
            del orders[1]
        with pytest.raises(KeyError, match="no member 'gone'"):
            driver.states("gone")
