"""The client on real Codex. EVERYPATH_TEST_CODEX names another executable than the default one."""

import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager, contextmanager
from uuid import uuid4

import psutil

from everypath.adapters.codex import AsyncCodex, Codex
from everypath.adapters.codex.executable import find_codex
from everypath.machines.client import client
from everypath.testing import ScriptedModel, call, shell, together

CODEX = find_codex(os.environ.get("EVERYPATH_TEST_CODEX"))

# On a busy machine a healthy Codex can miss these deadlines. The tests on virtual time hold them to their defaults.
_DEADLINES = ("stop_", "unload", "completion_", "lineage", "exit_after_", "subagent_")
PATIENT = {name: 30 for name in client().delays if name.startswith(_DEADLINES) and "repeat" not in name}


@asynccontextmanager
async def real(*replies, default=None, name="gpt-5.5", toml=None, **setup):
    with ScriptedModel(*replies, default=default, model=name, config=toml) as model:
        async with connect(model, **setup) as codex:
            yield codex, model
        assert_nothing_is_left(codex)


@contextmanager
def real_blocking(*replies, default=None, **setup):
    with ScriptedModel(*replies, default=default) as model:
        with connect(model, Codex, **setup) as codex:
            yield codex, model
        assert_nothing_is_left(codex._inner)


def connect(model, kind=AsyncCodex, env=None, **setup):
    return kind(CODEX, env={**(env or {}), **model.env}, delays=PATIENT, **setup)


def machines_at_work(codex):
    return sorted(name for name, _, _ in codex._engine.driver.snapshot().instances if name != "registry")


def assert_nothing_is_left(codex):
    assert (machines_at_work(codex), codex.pids, codex.cards) == ([], [], [])


async def until(condition):
    async with asyncio.timeout(60):
        while not (found := condition()):
            await asyncio.sleep(0.005)
    return found


async def asked(model, number):
    """The model's request with this number, once it has come."""
    await until(lambda: len(model.requests) >= number)
    return model.requests[number - 1]


async def first(events, kind):
    async for event in events:
        if isinstance(event, kind):
            return event
    raise AssertionError(f"no {kind} came")


def only(events, kind):
    return [event for event in events if isinstance(event, kind)]


def kill(codex):
    """Codex may be a launcher, as the one from npm is, so this is for its whole group."""
    os.killpg(codex.pids[0], signal.SIGKILL)


# Newer versions keep this tool in a namespace. Each version refuses the other's form, which does no harm.
FINISH_GOAL = together(*(call("update_goal", {"status": "complete"}, namespace=space) for space in (None, "goals")))


def spawn(message):
    """For the model named `mock-model`."""
    return call("spawn_agent", {"message": message}, namespace="multi_agent_v1")


class Sleeper:
    """A command that runs for a long time, and can be told from every other process."""

    def __init__(self):
        self.tag = uuid4().hex

    def command(self, **options):
        return shell(f"{sys.executable} -Sc 'import time; time.sleep(90)' {self.tag}; true", **options)

    def runs(self):
        return any(self.tag in (found.info["cmdline"] or ()) for found in psutil.process_iter(["cmdline"]))
