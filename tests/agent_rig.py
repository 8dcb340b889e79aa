"""A small project on a real SQLite file, and providers that follow a script."""

import threading

from everypath.adapters.agent import Refusal, SqliteCore, ToolCall

PATIENCE = 30
INSPECT = ToolCall("inspect")


def add(document, item: str):
    """Append an item."""
    if item in document["items"]:
        raise Refusal(f"{item} is there already")
    document["items"].append(item)
    return len(document["items"])


def count(document):
    """How many items there are."""
    return len(document["items"])


def adding(item):
    return ToolCall("add", {"item": item})


def open_core(path, *commands, **options):
    return SqliteCore(path, [add, *commands], views=[count], initial={"items": []}, **options)


def items(core):
    return core.inspect().document["items"]


def wait(event):
    assert event.wait(PATIENCE)


class Script:
    """Each answer is a list of calls, or a function that returns one."""

    def __init__(self, *answers):
        self.answers, self.results, self.closed = answers, [], threading.Event()

    def converse(self, task):
        self.task = task
        try:
            for answer in self.answers:
                self.results += yield answer() if callable(answer) else answer
            return "done"
        finally:
            self.closed.set()

    @property
    def errors(self):
        return [result.error for result in self.results]


class Tapped:
    """A real core that logs its calls. `before` and `after` hold functions to run around them, by method name."""

    def __init__(self, core):
        self.core, self.calls, self.before, self.after = core, [], {}, {}

    def __getattr__(self, name):
        member = getattr(self.core, name)
        if not callable(member):
            return member

        def call(*arguments):
            self.calls.append((name, *arguments))
            self.before.get(name, lambda: None)()
            result = member(*arguments)
            self.after.get(name, lambda: None)()
            return result

        return call

    @property
    def names(self):
        return [name for name, *_ in self.calls]


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


def raising(error):
    def fail():
        raise error

    return fail
