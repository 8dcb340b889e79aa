"""The owner lease by itself, with claimants that do what the client's runs never do: claim twice, or vanish."""

from collections.abc import Iterator

from everypath.checker.spec import Spec
from everypath.machines.owner_lease import Owned, owner_lease
from everypath.machines.signals import Bind, Claim, Denied, Granted, IsRunActive, Release, Released, RunInactive
from everypath.machines.wire import ChildExited
from everypath.runtime.machine import Machine
from everypath.runtime.values import Next, State, replace

THREAD = "t"


class Claimant(State):
    run: str
    claiming: bool = False


class Outside(Claimant): ...


class Owning(Claimant): ...


class Childless(Owning): ...


class WithChild(Owning): ...


class Vanished(Claimant):
    with_child: bool = False


claimant = Machine("claimant", initial=Outside, idle=Outside | Vanished)


@claimant.may
def claim(state: Outside | Childless | WithChild) -> Next[Outside | Childless | WithChild, Claim]:
    return replace(state, claiming=True), Claim(THREAD, state.run)


@claimant.on
def own(state: Outside, event: Granted) -> Childless:
    return Childless(state.run)


@claimant.may
def find_child(state: Childless) -> Next[WithChild, Bind]:
    return WithChild(state.run), Bind(THREAD, state.run, 0)


@claimant.may
def lose_child(state: WithChild) -> Iterator[Next[Childless | Vanished, ChildExited]]:
    yield Childless(state.run), ChildExited(0)
    yield Vanished(state.run, with_child=True), ChildExited(0)


@claimant.may
def vanish(state: Childless) -> Vanished:
    return Vanished(state.run)


@claimant.may
def let_go(state: Owning) -> Next[Outside, Release]:
    return Outside(state.run), Release(THREAD, state.run)


@claimant.on
def confess(state: Vanished, event: IsRunActive) -> Next[Vanished, RunInactive]:
    return state, RunInactive(THREAD, state.run)


@claimant.on
def hear_answer(state: Claimant, event: Granted | Denied) -> Claimant:
    return replace(state, claiming=False)


claimant.refuse(Owning, Denied, because="an owner may claim again (O2)")
claimant.ignore(Claimant, Released | IsRunActive, because="it changes nothing")


def claimants() -> Spec:
    spec = Spec("owner-lease/claimants", covers=[owner_lease])
    lease = spec.add(owner_lease)
    runs = [spec.add(claimant, Outside(run), where={"run": run}) for run in ("a", "b", "c")]
    spec.fair(runs, let_go, strong=True)

    @spec.always(lease, runs, rules="O1 O2 O4")
    def an_active_owner_keeps_the_thread(lease: State, runs: tuple[Claimant, ...]) -> bool:
        return all(isinstance(lease, Owned) and lease.run == run.run for run in runs if isinstance(run, Owning))

    @spec.always(runs, rules="O1 O2")
    def every_claim_is_answered(runs: tuple[Claimant, ...]) -> bool:
        return not any(run.claiming for run in runs)

    @spec.always(lease, runs, rules="O3")
    def an_owner_that_dies_with_its_child_is_removed_at_once(lease: State, runs: tuple[Claimant, ...]) -> bool:
        return not (isinstance(lease, Owned) and Vanished(lease.run, with_child=True) in runs)

    @spec.infinitely_often(lease, rules="O3 O4")
    def an_owner_that_vanishes_is_removed(lease: State) -> bool:
        return not isinstance(lease, Owned)

    return spec
