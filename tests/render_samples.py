"""Machines and helpers for the tests of drawing."""

from xml.etree import ElementTree

from everypath import Effect, Event, Machine, Next, Rule, Spec, State, System

AWKWARD = [
    "say \"hi\" & 'bye'",
    "<b>bold</b> a<b --> c",
    "`tick` ```fence```",
    "Состояние 状態 حالة",
    "back\\slash \\N \\G \\n",
    "a|b {c} [[d]] [e](f)",
    "**x** _y_ ~~z~~ $$w$$",
    "#35; &amp; %% a;b:c",
    "direction LR",
    "a='b' x_y_z -x k-v",
    "1. style classDef end",
    "</script><!-- ]]>",
    "fa:fa-car www.a.org",
]


def kind(name, base):
    return type(base)(name, (base,), {})


def move(source, event, target, **more):
    return Rule("on", more.pop("name", "move"), (source,), (event,), lambda s, e: target(), (target,), **more)


def total(name, initial, rules):
    return Machine(name, initial=initial, rules=[*rules, Rule("ignore", "elsewhere", (State,), (Event,))])


def awkward(text):
    """A machine with `text` in every place that holds a name."""
    outer = kind(f"{text} O", State)
    one, two = kind(text, outer), kind(f"B {text}", outer)
    event, emitted = kind(f"{text} E", Event), kind(f"F {text}", Event)

    def guard(state, event):
        return True

    guard.__name__ = f"G {text}"
    return total(text, one, [move(one, event, two, emits=(emitted,), guard=guard, name=text), move(two, event, two)])


def ring(size, *, reset=False):
    states, step, back = [kind(f"S{i}", State) for i in range(size)], kind("Step", Event), kind("Reset", Event)
    rules = [move(state, step, states[(i + 1) % size]) for i, state in enumerate(states)]
    return total("ring", states[0], rules + [move(state, back, states[0]) for state in states if reset])


def words_of(svg):
    """What a reader sees in an image, with single spaces."""
    texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return " ".join(" ".join("".join(text.itertext()) for text in texts).split())


class Get(Event):
    job: int


class Got(Event):
    job: int


class Fetch(Effect):
    job: int


class Absent(State): ...


class Fetching(State): ...


class Done(State): ...


class Asking(State):
    asked: int = 0


class Serving(State): ...


job = Machine("job", initial=Absent, final=Done)
user = Machine("user", initial=Asking, idle=Asking)
server = Machine("server", initial=Serving, idle=Serving)


@job.on
def start(state: Absent, event: Get) -> Next[Fetching, Fetch]:
    return Fetching(), Fetch(event.job)


@job.on
def finish(state: Fetching, event: Got) -> Done:
    return Done()


@job.on
def give_up(state: Fetching, event: Get) -> Absent:
    return Absent()


job.ignore(Absent, Got, because="nobody asked")


@user.may(when=lambda state: state.asked < 2)
def ask(state: Asking) -> Next[Asking, Get]:
    return Asking(state.asked + 1), Get(state.asked)


@server.on
def serve(state: Serving, event: Fetch) -> Next[Serving, Got]:
    return state, Got(event.job)


def jobs():
    system = System("app")
    system.add(job, key="job")
    return system


def fetching(*, in_order):
    """Two jobs, whose answers may overtake each other unless they come `in_order`."""
    spec = Spec("fetching")
    app, asker = spec.add(jobs()), spec.add(user)
    spec.add(server)
    spec.channel(app, Got, ordered=in_order)

    @spec.always(app, asker)
    def the_first_ends_first(app, asker):
        return not (asker.asked == 2 and set(app.all(job)) == {0})

    return spec
