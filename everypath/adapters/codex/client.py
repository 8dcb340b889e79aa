"""The async client."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, Self, Unpack

from msgspec import Raw, Struct

from everypath.adapters.codex import responses
from everypath.adapters.codex.answers import Answer
from everypath.adapters.codex.cards import Card
from everypath.adapters.codex.connection import Pipes
from everypath.adapters.codex.engine import Engine
from everypath.adapters.codex.errors import ClientClosed, CodexError, NotSignedIn
from everypath.adapters.codex.events import LoginCompleted
from everypath.adapters.codex.executable import find_codex
from everypath.adapters.codex.inputs import frozen_json
from everypath.adapters.codex.options import Options, merge
from everypath.adapters.codex.process import Process
from everypath.adapters.codex.responses import Account, LoginPrompt, Model, Page, ThreadInfo
from everypath.adapters.codex.shapes import decode_json
from everypath.adapters.codex.stream import BUFFER
from everypath.adapters.codex.threads import AsyncThread
from everypath.adapters.codex.watches import AsyncWatch
from everypath.adapters.private_files import StrPath
from everypath.machines.call import RETRIES
from everypath.machines.client import client
from everypath.machines.goal_chain import LOOKS
from everypath.machines.reconnect import IN_A_ROW

_system = cache(client)


class Tool(Struct, frozen=True):
    """A function of the application's that the agent may call. `schema` is the JSON Schema of its arguments."""

    name: str
    description: str
    schema: Mapping[str, Any]


class Setup(Options, total=False):
    """The client's own settings, and the defaults of its runs."""

    env: Mapping[str, str | None] | None
    inherit_env: bool
    config: Sequence[str]
    delays: Mapping[str, float] | None
    retries: int
    looks: int
    reconnects: int
    buffer: int
    record: StrPath | None
    trace: StrPath | None


class AsyncCodex:
    """One `codex app-server` for any number of threads. It starts when first needed, and again if it is lost.

    Leaving the `async with` block stops every run and ends Codex. Methods that are not async work from any thread.
    """

    def __init__(self, executable: StrPath | None = None, **setup: Unpack[Setup]) -> None:
        self.executable = find_codex(executable)
        config = setup.pop("config", ())
        if isinstance(config, str | Mapping):
            raise TypeError("config is a list of 'key=value' settings, as for `codex -c`")
        # Without this setting, Codex keeps a thread and its writer lock for a minute after its last run.
        settings = [*(_for_exec("a setting in config", one) for one in config), "thread_unload_delay_secs=0"]
        flags = [part for setting in settings for part in ("-c", setting)]
        given = {**(os.environ if setup.pop("inherit_env", True) else {}), **(setup.pop("env", None) or {})}
        env = {
            _for_exec("a name in env", name, "="): _for_exec(f"env[{name!r}]", value)
            for name, value in given.items()
            if value is not None
        }
        self._start: Callable[..., Pipes] = partial(Process, [self.executable, *flags, "app-server"], env)
        system = _system(
            _count("retries", setup.pop("retries", RETRIES), 0),
            _count("looks", setup.pop("looks", LOOKS), 1),
            _count("reconnects", setup.pop("reconnects", IN_A_ROW), 1),
        )
        self._make = partial(
            Engine,
            system,
            buffer=_count("buffer", setup.pop("buffer", BUFFER), 1),
            delays=setup.pop("delays", None),
            record=setup.pop("record", None),
            trace=setup.pop("trace", None),
        )
        self._options = merge({}, setup)
        self._running: Engine | None = None

    async def __aenter__(self) -> Self:
        if self._running:
            raise ClientClosed("a client is entered once; make a new one")
        self._running = self._make(self._start)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._engine.close()

    @property
    def pids(self) -> list[int]:
        """Those of the Codex processes that are alive: one, or more while an old one ends."""
        return [connection.process.pid for connection in list(self._engine.children.values())]

    def thread(
        self,
        id: str | None = None,
        *,
        cwd: StrPath | None = None,
        instructions: str | None = None,
        tools: Sequence[Tool] = (),
        config: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> AsyncThread:
        """A new thread, by default in the current directory, or the one with this id. Nothing is sent yet."""
        if id is not None and not (isinstance(id, str) and id.strip()):
            raise ValueError(f"a thread's id is some text, not {id!r}")
        settings: dict[str, object] = {}
        if cwd is not None or id is None:
            settings["cwd"] = folder = os.path.abspath(os.path.expanduser(cwd or "."))
            if not os.path.isdir(folder):
                raise NotADirectoryError(f"cwd {os.fspath(cwd or '.')!r} is not a directory")
        if instructions is not None:
            settings["developerInstructions"] = instructions
        if config:
            settings["config"] = config
        if tools:
            settings["dynamicTools"] = [
                {"type": "function", "name": tool.name, "description": tool.description, "inputSchema": tool.schema}
                for tool in tools
            ]
        _, settings = decode_json(frozen_json((id, settings), "the thread's id or settings"))
        entry = self._engine.portal.call(self._engine.directory.entry, id)
        return AsyncThread(self, entry, settings, merge(self._options, options))

    def watch(self) -> AsyncWatch:
        """The events that belong to no thread, such as warnings about the configuration."""
        return AsyncWatch(self._engine.watches, None)

    # Cards

    @property
    def cards(self) -> list[Card]:
        """The open ones, oldest first."""
        return list(self._engine.desk.cards.values())

    def answer(self, card: str, answer: Answer) -> bool:
        """Answer the card with this id. False if no such card is open."""
        found = self._engine.desk.cards.get(card)
        return found is not None and found.answer(answer)

    # Asking Codex

    async def request(self, method: str, params: object = None) -> Any:
        """The result of any method of Codex's. Nothing that it starts is a run, so nothing stops it."""
        if not isinstance(method, str):
            raise TypeError(f"a method is a name such as 'thread/list', not {method!r}")
        method = decode_json(frozen_json(method, "the method"))
        return decode_json(await self._ask(method, {} if params is None else params))

    async def threads(
        self, *, cwd: StrPath | None = None, search: str | None = None, archived: bool = False, limit: int | None = None
    ) -> list[ThreadInfo]:
        """The saved threads, newest first, without subagents."""
        params = {"cwd": cwd and os.path.abspath(os.path.expanduser(cwd)), "searchTerm": search, "archived": archived}
        limit = None if limit is None else _count("limit", limit, 0)
        return await self._list("thread/list", ThreadInfo, params, limit)

    async def models(self) -> list[Model]:
        return await self._list("model/list", Model, {})

    async def account(self) -> Account:
        return responses.read(await self._ask("account/read", {}), Account, "account/read")

    async def login_with_key(self, api_key: str) -> None:
        await self._ask("account/login/start", {"type": "apiKey", "apiKey": api_key})

    async def login(self, show: Callable[[LoginPrompt], object], *, device_code: bool = False) -> None:
        """Sign in with ChatGPT. `show` tells the user what to open. Returns when they have done so."""
        with self.watch() as watch:
            result = await self._ask("account/login/start", {"type": "chatgptDeviceCode" if device_code else "chatgpt"})
            prompt = responses.read(result, LoginPrompt, "account/login/start")
            self._engine.watches.end_with_child(watch)
            try:
                show(prompt)
                end = await _end_of(prompt, watch)
            except BaseException:  # Or the prompt would still sign in whoever follows it.
                with suppress(CodexError):
                    await self._ask("account/login/cancel", {"loginId": prompt.login_id})
                raise
        if end is None:
            raise NotSignedIn("Codex ended before the login did")
        if not end.success:
            raise NotSignedIn(f"the login failed: {end.error}")

    async def logout(self) -> None:
        await self._engine.ask("account/logout", None)

    @property
    def _engine(self) -> Engine:
        if self._running is None:
            raise ClientClosed("use the client in a `with` block")
        return self._running

    async def _ask(self, method: str, params: object) -> Raw:
        return await self._engine.ask(method, frozen_json(params, "a parameter"))

    async def _list[T: (ThreadInfo, Model)](
        self, method: str, kind: type[T], params: Mapping[str, object], limit: int | None = None
    ) -> list[T]:
        found: dict[str, T] = {}  # A thread that was rolled back has several files, and can be listed once for each.
        cursor = None
        while limit is None or len(found) < limit:
            result = await self._ask(method, {**params, "cursor": cursor, "limit": min(limit or 100, 100)})
            page: Page[T] = responses.read(result, Page[kind], method)  # type: ignore[valid-type]
            for one in page.data:
                found.setdefault(one.id, one)
            if not (cursor := page.next_cursor) or not page.data:
                break
        return list(found.values())[:limit]


async def _end_of(prompt: LoginPrompt, watch: AsyncWatch) -> LoginCompleted | None:
    async for event in watch:
        if isinstance(event, LoginCompleted) and event.login_id == prompt.login_id:
            return event
    return None


def _for_exec(what: str, value: object, forbidden: str = "") -> str:
    """Refused here rather than when Codex starts. The error leaves out the value, which may be a secret."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str):
        raise TypeError(f"{what} must be text, not {type(value).__name__}")
    for character in "\0" + forbidden:
        if character in text:
            raise ValueError(f"{what} cannot hold {character!r}")
    return text


def _count(name: str, value: object, least: int) -> int:
    if type(value) is not int or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return value
