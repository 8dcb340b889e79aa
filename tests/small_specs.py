"""Small machines for the checker's tests."""

from everypath import Event, Machine, Rule, State


class Count(State):
    value: object = 0


class Message(Event):
    value: object = 0
    to: str = ""


def machine(name, *, start=0, idle=True, on=None, **acts):
    """An act maps a value to alternatives, each a value or `[value, messages...]`. `on` also takes the message."""

    def results(choices):
        return [(Count(c[0]), *c[1:]) if type(c) is list else Count(c) for c in choices]

    common = {"sources": (Count,), "targets": (Count,), "emits": (Message,), "chooses": True}
    rules = [Rule("may", k, handler=lambda s, act=act: results(act(s.value)), **common) for k, act in acts.items()]
    if on:
        rules.append(Rule("on", "on", events=(Message,), handler=lambda s, e: results(on(s.value, e.value)), **common))
    return Machine(name, initial=Count(start), idle=Count if idle else (), rules=rules)


def counter(name, limit=float("inf"), idle=True):
    return machine(name, idle=idle, step=lambda n: [n + 1] if n < limit else [])


def sender(name, *values, to=""):
    return machine(name, send=lambda n: [[n + 1, Message(value, to)] for value in values[n : n + 1]])


def recorder(name="recorder", most=3):
    """Keeps the first messages that it gets, in order."""
    return machine(name, start=(), on=lambda got, value: [(*got, value)[:most]])


def verdicts(result):
    return {checked.name: checked.verdict for checked in result.properties}


def reached(spec, part, check):
    """The result, and every value that the part has."""
    seen = set()
    spec.always(part, name="seen")(lambda state: seen.add(state.value) or True)
    return check(spec), seen
