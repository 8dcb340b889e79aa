"""How a spec fails a test."""

import inspect
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from everypath.checker.result import Counterexample
from everypath.checker.saved import Saved
from everypath.checker.spec import Spec
from everypath.specs import BUNDLED


class SpecFailure(AssertionError):
    """The message is the story. `saved.dump()` is a file for `everypath replay`; the pytest plugin writes it."""

    def __init__(self, story: str, saved: Saved | None = None) -> None:
        super().__init__(story)
        self.saved = saved


def failure(
    story: str, found: Counterexample | None, spec: Spec, made: Sequence[Spec], target: str, given: Mapping[str, object]
) -> SpecFailure:
    """`spec` is one of those that `target` has `made` from the arguments `given`."""
    if found is None:
        return SpecFailure(story)
    if next(other for other in made if other.name == spec.name) is not spec:
        return SpecFailure(f"{story}\nNot saved: a replay would take an earlier spec that is also named {spec.name!r}.")
    return SpecFailure(story, Saved(spec.name, found, target, {name: _setting(value) for name, value in given.items()}))


def target_of(make: Callable[..., Any]) -> str:
    """What to call this function on the command line."""
    if not inspect.isfunction(make := inspect.unwrap(make)):
        return ""
    bundled = f"{make.__module__}:{make.__name__}"
    return bundled if bundled in BUNDLED.values() else f"{os.path.relpath(make.__code__.co_filename)}:{make.__name__}"


def _setting(value: object) -> str:
    """As `--set` takes it."""
    plain = msgspec.to_builtins(value, enc_hook=repr)
    return plain if isinstance(plain, str) else json.dumps(plain)
