"""Specs as tests."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from everypath.checker.run import check
from everypath.checker.spec import Spec
from everypath.cli.targets import makes
from everypath.runtime import hints
from everypath.testing.failure import SpecFailure, failure, target_of


class _Named(pytest.Function):
    """A spec, or a function that makes some, whose name does not make it a test already."""

    def reportinfo(self) -> tuple[os.PathLike[str], int, str]:
        return self.path, 0, self.name


def collect(module: pytest.Module, name: str, value: Any) -> pytest.Item | None:
    """Takes what `everypath check` would take from this file with no `--set`."""
    if name.startswith("_") or not makes(value, Spec):
        return None
    if isinstance(value, Spec):
        return _Named.from_parent(module, name=name, callobj=lambda: value)
    if module.istestfunction(value, name) or value.__module__ != module.obj.__name__:
        return None
    try:
        hints.signature(value).bind()
    except TypeError:
        return None
    return _Named.from_parent(module, name=name, callobj=value)


def check_returned(item: pytest.Function, test: Callable[..., object], returned: object) -> object:
    """Check the specs that a test has returned. Anything else is given back, for pytest to complain of."""
    __tracebackhide__ = True
    several = isinstance(returned, list | tuple | Iterator)
    specs: list[Any] = list(returned) if several else [returned]  # type: ignore[call-overload]
    if not any(isinstance(spec, Spec) for spec in specs) and not makes(test, Spec):
        return returned
    if not specs or not all(isinstance(spec, Spec) for spec in specs):
        raise SpecFailure(f"{item.name} must return a Spec, or several, not {specs if several else returned!r}")
    options = {key: value for mark in reversed([*item.iter_markers("everypath")]) for key, value in mark.kwargs.items()}
    target = f"{os.path.relpath(item.path)}:{item.name}" if isinstance(item, _Named) else target_of(test)
    arguments = item.callspec.params if hasattr(item, "callspec") else {}
    for spec in specs:
        result = check(spec, **options)
        if result.verdict != "pass":
            raise failure(str(result), result.counterexample, spec, specs, target, arguments)
        item.add_report_section("call", "everypath", f"{result}\n")
    return None
