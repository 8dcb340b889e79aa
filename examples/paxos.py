"""Single-decree Paxos, on a network that delays, reorders and repeats messages: at most one value is chosen.

everypath check examples/paxos.py --set acceptors=3 --set proposers=2
everypath check examples/paxos.py --set adopts=false    # a proposer that ignores earlier votes: two values
"""

from everypath import Event, Machine, Next, Spec, State, Value, replace


class Proposal(Value):
    ballot: int
    value: str


class Prepare(Event):
    ballot: int


class Promise(Event):
    ballot: int
    acceptor: int
    voted: Proposal | None


class Accept(Event):
    proposal: Proposal


class Accepted(Event):
    acceptor: int
    proposal: Proposal


# A proposer has one ballot. With promises from a quorum, it proposes the latest value that they voted for, or its own.


class Ready(State):
    wish: Proposal
    quorum: int
    adopts: bool


class Preparing(State):
    plan: Ready
    promises: frozenset[Promise] = frozenset()


class Proposed(State): ...


proposer = Machine("proposer", initial=Ready, final=Proposed, idle=Preparing)
proposer.refuse(Ready, Promise, because="it has not asked")


@proposer.may
def prepare(state: Ready) -> Next[Preparing, Prepare]:
    return Preparing(state), Prepare(state.wish.ballot)


@proposer.on
def collect(state: Preparing, event: Promise) -> Next[Preparing | Proposed, Accept]:
    plan, promises = state.plan, state.promises | {event}
    if len(promises) < plan.quorum:
        return Preparing(plan, promises)
    votes = [promise.voted for promise in promises if promise.voted and plan.adopts]
    latest = max(votes, key=lambda vote: vote.ballot, default=plan.wish)
    return Proposed(), Accept(Proposal(plan.wish.ballot, latest.value))


# An acceptor never goes back on a promise.


class Voting(State):
    name: int
    promised: int = 0
    voted: Proposal | None = None


acceptor = Machine("acceptor", initial=Voting, idle=Voting)
acceptor.ignore(Voting, Prepare | Accept, because="it has promised a later ballot")


@acceptor.on(when=lambda state, event: event.ballot > state.promised)
def promise(state: Voting, event: Prepare) -> Next[Voting, Promise]:
    return replace(state, promised=event.ballot), Promise(event.ballot, state.name, state.voted)


@acceptor.on(when=lambda state, event: event.proposal.ballot >= state.promised)
def vote(state: Voting, event: Accept) -> Next[Voting, Accepted]:
    return Voting(state.name, event.proposal.ballot, event.proposal), Accepted(state.name, event.proposal)


# The learner has no channel, so it sees each vote as it is cast.


class Counting(State):
    votes: frozenset[Accepted] = frozenset()

    def chosen(self, quorum: int) -> set[str]:
        proposals = [vote.proposal for vote in self.votes]
        return {proposal.value for proposal in proposals if proposals.count(proposal) >= quorum}


learner = Machine("learner", initial=Counting, idle=Counting)


@learner.on
def count(state: Counting, event: Accepted) -> Counting:
    return Counting(state.votes | {event})


def paxos(acceptors: int = 3, proposers: int = 2, adopts: bool = True) -> Spec:
    spec, quorum = Spec("Paxos"), acceptors // 2 + 1
    wishes = [Proposal(ballot, f"value {ballot}") for ballot in range(1, proposers + 1)]
    nodes = [spec.add(proposer, Ready(wish, quorum, adopts), where={"ballot": wish.ballot}) for wish in wishes]
    nodes += [spec.add(acceptor, Voting(name)) for name in range(acceptors)]
    for node in nodes:
        spec.channel(node, ordered=False, duplicating=True, capacity=acceptors + 2 * proposers)
    tally = spec.add(learner)

    @spec.always(tally)
    def at_most_one_value_is_chosen(state: Counting) -> bool:
        return len(state.chosen(quorum)) <= 1

    for wish in wishes:
        spec.sometimes(tally, name="each value can be chosen")(lambda state, v=wish.value: v in state.chosen(quorum))

    return spec
