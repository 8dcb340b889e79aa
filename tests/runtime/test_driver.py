"""The driver: effects, errors, tasks and cancellation, on asyncio and on the virtual clock."""

import asyncio

import pytest

from everypath import Driver, Effect, Event, EverypathError, Machine, Next, RefusedError, State, VirtualClock


class Idle(State): ...


class Busy(State): ...


class Start(Event):
    jobs: tuple[str, ...] = ("job",)


class Finish(Event): ...


class Work(Effect):
    job: str


worker = Machine("worker", initial=Idle)
worker.refuse(Idle, Finish, because="nothing has started")
worker.refuse(Busy, Start, because="it is busy")


@worker.on
def start(state: Idle, event: Start) -> Next[Busy, Work]:
    return Busy(), *map(Work, event.jobs)


@worker.on
def finish(state: Busy, event: Finish) -> Idle:
    return Idle()


untimed = worker.with_rules(worker.rules)


@worker.after(0.01)
def give_up(state: Busy) -> Next[Idle, Work]:
    return Idle(), Work("apologise")


def fail(work):
    raise OSError(work.job)


def test_a_system_without_timers_needs_no_loop_and_an_answer_is_sent_next():
    with Driver(untimed, lambda work: Finish()) as driver:
        driver.send(Start())
        assert driver.state() == driver.snapshot()[untimed] == Idle()


def test_timers_need_a_loop_or_a_clock():
    with pytest.raises(EverypathError, match="event loop or a `clock`"), Driver(worker, print):
        pass


def test_an_async_perform_needs_a_loop():
    with Driver(untimed, asyncio.sleep) as driver, pytest.raises(EverypathError, match="running event loop"):
        driver.send(Start())


@pytest.mark.parametrize("answer", [Finish, [Finish()], (Finish(), Start())])
def test_a_misshapen_answer_is_not_silently_dropped(answer):
    with Driver(untimed, lambda work: answer) as driver, pytest.raises(EverypathError, match="one instance"):
        driver.send(Start())


def test_a_driver_runs_only_in_its_block_and_only_once():
    driver = Driver(untimed, print)
    with pytest.raises(EverypathError, match="`with` block"):
        driver.send(Start())
    with driver:
        pass
    with pytest.raises(EverypathError, match="`with` block"):
        driver.send(Start())
    with pytest.raises(EverypathError, match="entered before"), driver:
        pass


@pytest.mark.parametrize(("arguments", "words"), [(("wroker",), "only .'worker'"), ((worker, 7), "no key 7")])
def test_asking_for_an_instance_that_cannot_exist_is_an_error(arguments, words):
    with Driver(untimed, print) as driver, pytest.raises(KeyError, match=words):
        driver.state(*arguments)


def test_a_send_from_perform_waits_for_the_remaining_effects():
    seen = []

    def perform(work):
        if work.job == "first":
            driver.send(Finish())
        seen.append((work.job, driver.state()))

    with Driver(untimed, perform) as driver:
        driver.send(Start(("first", "second")))
        assert (seen, driver.state()) == ([("first", Busy()), ("second", Busy())], Idle())


def test_a_refusal_goes_to_the_sender_and_the_driver_carries_on():
    with Driver(untimed, lambda work: None) as driver:
        with pytest.raises(RefusedError):
            driver.send(Finish())
        driver.send(Start())
        assert driver.state() == Busy()


def test_a_failed_effect_does_not_stop_the_others_and_no_error_is_lost():
    with Driver(untimed, fail) as driver:
        with pytest.raises(ExceptionGroup) as caught:
            driver.send(Start(("a", "b")))
        assert ([str(error) for error in caught.value.exceptions], driver.state()) == (["a", "b"], Busy())


def test_leaving_the_block_cancels_the_timers():
    clock, done = VirtualClock(), []
    with Driver(worker, done.append, clock=clock) as driver:
        driver.send(Start())
    clock.advance(1)
    assert done == [Work("job")]


def test_a_timers_error_is_raised_from_the_virtual_clock_and_closes_the_driver():
    clock, reached = VirtualClock(), []
    with pytest.raises(OSError, match="apologise"), Driver(worker, fail, clock=clock) as driver:
        driver.send(Start(()))
        with pytest.raises(OSError, match="apologise"):
            clock.advance(1)
        with pytest.raises(OSError, match="apologise"):
            driver.send(Start(()))
        reached.append("end")
    assert reached == ["end"]


def test_timers_fire_on_asyncio_and_wake_every_waiter():
    async def main():
        async with Driver(worker, done.append) as driver:
            driver.send(Start(()))
            await asyncio.gather(*(driver.wait_for(lambda: driver.state() == Idle()) for _ in range(3)))

    done = []
    asyncio.run(main())
    assert done == [Work("apologise")]


def test_async_effects_run_side_by_side_and_their_answers_are_sent():
    async def main():
        barrier = asyncio.Barrier(2)

        async def perform(work):
            await barrier.wait()
            return Finish() if work.job == "b" else None

        async with Driver(untimed, perform) as driver:
            driver.send(Start(("a", "b")))
            await driver.wait_for(lambda: driver.state() == Idle())
            return driver.state()

    assert asyncio.run(main()) == Idle()


class Jobs:
    """An async `perform`. The job "fail" raises; the others run until cancelled, then take a while to clean up."""

    def __init__(self):
        self.cleaned = []

    async def __call__(self, work):
        if work.job == "fail":
            fail(work)
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            self.cleaned.append(work.job)
            if work.job == "messy":
                fail(work)


async def run_jobs(jobs, *names, seconds=60):
    async with Driver(untimed, jobs) as driver:
        driver.send(Start(names))
        await asyncio.sleep(seconds)


def test_leaving_the_block_cancels_the_tasks_and_waits_for_them():
    jobs = Jobs()
    asyncio.run(run_jobs(jobs, "slow", seconds=0))
    assert jobs.cleaned == ["slow"]


def test_a_tasks_error_ends_the_block_at_once_but_lets_the_others_clean_up():
    async def main():
        with pytest.raises(OSError, match="fail") as caught:
            await run_jobs(jobs, "slow", "messy", "fail")
        assert sorted(jobs.cleaned) == ["messy", "slow"]
        assert "OSError('messy')" in caught.value.__notes__[0]
        assert asyncio.current_task().cancelling() == 0

    jobs = Jobs()
    asyncio.run(main())


@pytest.mark.parametrize(("job", "raised"), [("slow", asyncio.CancelledError), ("messy", OSError)])
def test_a_cancellation_from_outside_cleans_up_and_is_not_withdrawn(job, raised):
    async def main():
        task = asyncio.create_task(run_jobs(jobs, job))
        await asyncio.sleep(0.001)
        task.cancel()
        with pytest.raises(raised):
            await task
        assert (jobs.cleaned, task.cancelling()) == ([job], 1)

    jobs = Jobs()
    asyncio.run(main())


def test_a_virtual_timers_error_leaves_no_cancellation_behind_in_an_async_block():
    async def main():
        clock = VirtualClock()
        with pytest.raises(OSError, match="apologise"):
            async with Driver(worker, lambda w: jobs(w) if w.job == "job" else fail(w), clock=clock) as driver:
                driver.send(Start())
                await asyncio.sleep(0)
                clock.advance(1)
        await asyncio.sleep(0)

    jobs = Jobs()
    asyncio.run(main())
    assert jobs.cleaned == ["job"]


def test_a_timers_error_reaches_a_waiter():
    async def main():
        with pytest.raises(OSError), Driver(worker, fail) as driver:
            driver.send(Start(()))
            (error,) = await asyncio.gather(driver.wait_for(lambda: False), return_exceptions=True)
        return error

    assert str(asyncio.run(main())) == "apologise"


def test_a_waiter_does_not_outlive_the_driver_and_its_cancellation_harms_no_other():
    async def main():
        async with Driver(untimed, print) as driver:
            first, second = (asyncio.create_task(driver.wait_for(lambda: False)) for _ in range(2))
            await asyncio.sleep(0)
            first.cancel()
        with pytest.raises(EverypathError, match="`with` block"):
            await second

    asyncio.run(main())
