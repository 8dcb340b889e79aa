"""A model that follows a script, and a scratch Codex home that uses it."""

import os
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from everypath.testing.model_config import config_toml
from everypath.testing.model_request import ModelRequest
from everypath.testing.model_server import HOST, ModelServer
from everypath.testing.replies import Reply, fail

type Entry = Reply | Callable[[ModelRequest], Reply]


class ScriptedModel:
    """Inside its `with` block, a Codex started with `env` gets these replies in order, one for each request.

    A function in place of a reply is called with the request, on a thread of the server. Once the script has run out,
    `default` answers; without one the turn fails. `model` is the name that decides which tools Codex offers, `retries`
    is how often Codex asks again after a retryable failure, and `config` adds to its `config.toml`.
    """

    def __init__(
        self,
        *replies: Entry,
        default: Entry | None = None,
        model: str = "gpt-5.5",
        retries: int = 2,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        self._script = deque(map(_checked, replies))
        self._default = None if default is None else _checked(default)
        self._model, self._retries, self._config = model, retries, config or {}
        self._requests: list[ModelRequest] = []
        self._changed = threading.Condition()
        self._resources = ExitStack()
        self._home: Path | None = None

    def __enter__(self) -> Self:
        if self._home is not None:
            raise RuntimeError("this scripted model is already running")
        with ExitStack() as resources:
            folder = resources.enter_context(TemporaryDirectory(prefix="everypath-", ignore_cleanup_errors=True))
            server = ModelServer(self._answer)
            resources.callback(server.close)
            home = Path(folder).resolve() / ".codex"
            home.mkdir()
            config = config_toml(server.url, self._model, self._retries, self._config)
            (home / "config.toml").write_text(config, encoding="utf-8")
            self._home, self._resources = home, resources.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._home = None
        self._resources.close()

    @property
    def home(self) -> Path:
        """The scratch Codex home, which is removed when the `with` block ends."""
        if self._home is None:
            raise RuntimeError("the scripted model is not running: use it in a `with` block")
        return self._home

    @property
    def env(self) -> dict[str, str]:
        """The variables to lay over `os.environ` for Codex."""
        direct = ",".join(filter(None, [HOST, os.environ.get("NO_PROXY") or os.environ.get("no_proxy")]))
        return {
            "CODEX_HOME": str(self.home),
            "CODEX_SQLITE_HOME": str(self.home),
            "HOME": str(self.home.parent),
            "NO_PROXY": direct,
            "no_proxy": direct,
        }

    @property
    def requests(self) -> list[ModelRequest]:
        """What the model has been sent so far."""
        with self._changed:
            return self._requests.copy()

    def add(self, *replies: Entry) -> None:
        """Append to the script, from any thread."""
        entries = list(map(_checked, replies))
        with self._changed:
            self._script.extend(entries)

    def wait_for_request(self, number: int = 1, *, timeout: float = 30) -> ModelRequest:
        """Block until the request with this number, counted from 1, has come. Raises `TimeoutError`."""
        if number < 1:
            raise ValueError(f"requests are counted from 1, not {number}")
        with self._changed:
            if not self._changed.wait_for(lambda: len(self._requests) >= number, timeout):
                raise TimeoutError(f"the model had {len(self._requests)} of {number} requests after {timeout} s")
            return self._requests[number - 1]

    def _answer(self, request: ModelRequest) -> Reply:
        with self._changed:
            self._requests.append(request)
            number = len(self._requests)
            entry = self._script.popleft() if self._script else self._default
            self._changed.notify_all()
        if entry is None:
            return fail(f"the scripted model has no reply left for request {number}")
        try:
            reply = entry if isinstance(entry, Reply) else entry(request)
        except BaseException as error:  # pytest's failures are no Exceptions
            return fail(f"the scripted model's function for request {number} raised {error!r}")
        if not isinstance(reply, Reply):
            return fail(f"the scripted model's function for request {number} returned {reply!r}, not a reply")
        return reply


def _checked(entry: Entry) -> Entry:
    if not (isinstance(entry, Reply) or callable(entry)):
        raise TypeError(f"a script holds replies, such as say('hi'), and functions that return one; not {entry!r}")
    return entry
