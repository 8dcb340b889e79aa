"""Stops a model's code before it does I/O, or reads the clock or anything else that a search could not repeat."""

import logging
import pickle
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import date
from inspect import CO_GENERATOR
from pathlib import Path
from types import CodeType, FrameType, GeneratorType, ModuleType
from typing import Any, NoReturn

from everypath.adapters.transitions import objects
from everypath.adapters.transitions.objects import is_a
from everypath.adapters.transitions.surroundings import Surroundings

MAX_CALLS = 1_000_000
"""The most function calls in one step."""

_PURE_MODULES = {
    *("builtins", "math", "cmath", "itertools", "collections", "_collections", "functools", "_functools", "_operator"),
    *("operator", "_heapq", "_bisect", "_json", "_sre", "re", "_struct", "_string", "unicodedata", "binascii", "zlib"),
    *("_codecs", "_hashlib", "_abc", "_weakref", "weakref", "types", "typing", "_typing", "decimal", "_decimal"),
    *("datetime", "_datetime", "msgspec._core", "_warnings"),
}
_PURE_FUNCTIONS = {
    *("time.sleep", "posix.fspath", "sys.exc_info", "sys.exception", "sys._getframe", "sys.intern", "sys.setprofile"),
    *("_thread.get_ident", "_thread.allocate_lock"),
}
_IMPURE_FUNCTIONS = {"builtins.input", "builtins.breakpoint", "builtins.open"}
_UNSEEN = (str(Path(logging.__file__).parent), warnings.__file__, "<frozen importlib")
"""Logging reads the clock and writes files, and so does an import, but neither decides anything."""
_SCHEDULERS = (str(Path(logging.__file__).parents[1] / "asyncio"), f"{objects.LIBRARY}/extensions/asyncio.py")


class Stopped(BaseException):
    """Unwinds the model's code. It is no `Exception`, so that few handlers can catch it."""


class Sentry:
    def __init__(self, ignored: Collection[str], disarm: Callable[[], None]) -> None:
        """`disarm` keeps the machine from running further callbacks, which nothing would watch."""
        self.refusal = ""
        self.ran_users_code = False
        self._ignored, self._disarm = ignored, disarm
        self._surroundings: Surroundings
        self._kinds: dict[CodeType, str] = {}
        self._unseen: FrameType | None = None
        self._calls = 0

    @contextmanager
    def watching(self, surroundings: Surroundings) -> Iterator[None]:
        self.refusal, self.ran_users_code, self._unseen, self._calls = "", False, None, 0
        self._surroundings, previous = surroundings, sys.getprofile()
        sys.setprofile(self._notice)
        try:
            yield
        finally:
            # What cProfile installs cannot be put back from Python.
            sys.setprofile(previous if callable(previous) else None)

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or reason
        self._disarm()
        raise Stopped

    def _notice(self, frame: FrameType, event: str, argument: Any) -> None:
        if self._unseen:
            if event == "return" and frame is self._unseen:
                self._unseen = None
                if frame.f_back and frame.f_code.co_name == "_find_and_load":
                    self._surroundings.watch_imports(frame.f_back.f_code, frame.f_back.f_globals)
        elif event == "call":
            code = frame.f_code
            self._calls += 1
            if self._calls > MAX_CALLS:
                self.refuse(
                    f"one step makes more than {MAX_CALLS:,} calls; its triggers may set each other off for ever"
                )
            kind = self._kinds.get(code) or self._meet(frame)
            if kind == "unseen":
                self._unseen = frame
            elif kind == "user's":
                self._enter(frame)
        elif event == "c_call" and not is_pure(argument) and not self._is_scheduling(frame, argument):
            self._refuse_call(frame, argument)

    def _is_scheduling(self, frame: FrameType, function: Any) -> bool:
        """Whether this is asyncio at work. Its loop here has no I/O and no clock."""
        if frame.f_code.co_filename.startswith(_SCHEDULERS):
            return True
        return "_asyncio" in (function.__module__, type(function.__self__).__module__)

    def _meet(self, frame: FrameType) -> str:
        file = frame.f_code.co_filename
        kind = "user's" if objects.is_users_file(file) else "unseen" if file.startswith(_UNSEEN) else "trusted"
        if kind == "user's":
            for name in objects.compared_by_identity(frame.f_code) if self._ignored else ():
                if name in self._ignored:
                    self.refuse(
                        f"`{name}` is ignored, but {frame.f_code.co_name} tests it; name it in `inputs` instead"
                    )
            # Reading on from a file or a cursor calls no function, and leaves no mark that could be compared.
            code, variables = frame.f_code, frame.f_locals
            named = {name: frame.f_globals.get(name) for name in code.co_names}
            for name, value in (named | {name: variables.get(name) for name in code.co_freevars}).items():
                if _is_stream(value):
                    self.refuse(f"{code.co_name} uses `{name}`, a {type(value).__name__} that cannot be rewound")
        self._kinds[frame.f_code] = kind
        return kind

    def _enter(self, frame: FrameType) -> None:
        code = frame.f_code
        self.ran_users_code = True
        self._surroundings.watch_code(code, frame.f_globals)
        if code.co_flags & CO_GENERATOR:
            for value in self._surroundings.generators:
                if value.gi_frame is frame:
                    self.refuse(f"it advances the generator {code.co_name}, which cannot be rewound")

    def _refuse_call(self, frame: FrameType, function: Any) -> NoReturn:
        callers = []
        caller: FrameType | None = frame
        while caller and not caller.f_code.co_filename.startswith(objects.OURS):
            callers += [caller] * objects.is_users_file(caller.f_code.co_filename)
            caller = caller.f_back
        who = "a callback"
        if callers:
            who = f"{callers[-1].f_code.co_name} ({callers[-1].f_code.co_filename}:{callers[-1].f_lineno})"
        self.refuse(
            f"{who} calls {function.__qualname__}(), which reaches outside the model; "
            "name it in `inputs` if its result decides anything, or else in `ignore`"
        )


def is_pure(function: Any) -> bool:
    """Whether a function that is written in C depends on nothing but its arguments, and changes nothing else."""
    owner = function.__self__
    if owner is None or is_a(owner, ModuleType):
        module = function.__module__ if owner is None else owner.__name__
        name = f"{module}.{function.__name__}"
        return name in _PURE_FUNCTIONS or (module in _PURE_MODULES | {None} and name not in _IMPURE_FUNCTIONS)
    kind = owner if is_a(owner, type) else type(owner)
    if issubclass(kind, date):
        return function.__name__ not in ("now", "utcnow", "today")
    if issubclass(kind, objects.LOCKS) or owner is sys.stdout or owner is sys.stderr or owner is kind:
        return True
    native = next(base for base in kind.__mro__ if objects.is_native(base))
    return native.__module__ in _PURE_MODULES


def _is_stream(value: object) -> bool:
    if not hasattr(type(value), "__next__") or objects.is_transparent(type(value)) or is_a(value, GeneratorType):  # type: ignore[arg-type]
        return False
    try:
        pickle.dumps(value)
    except Exception:
        return value is not sys.stdout and value is not sys.stderr
    return False
