"""The pytest plugin: a spec in a test file is a test, and so is a saved counterexample or trace beside it.

pytest loads this in every project that has everypath installed, so it imports nothing more until it meets a spec.
A `lazy` import would not do: pytest reads every attribute of a plugin.
"""

import functools
import inspect
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

_FORMATS = (b'"everypath-counterexample"', b'"everypath-trace"')
_HEAD = 4096


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("everypath").addoption(
        "--everypath-save",
        metavar="DIR",
        type=Path,
        help="where to write the counterexample of a spec that fails; by default, .everypath in the root directory",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "everypath(max_states, max_seconds, max_memory, reduce): how to search the spec that a test returns"
    )


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> pytest.Item | None:
    if "everypath.checker.spec" not in sys.modules or not isinstance(collector, pytest.Module):
        return None
    from everypath.pytest_plugin.specs import collect

    return collect(collector, name, obj)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix not in (".json", ".jsonl"):
        return None
    if not (file_path.name.startswith("test_") or file_path.parent.name == "counterexamples"):
        return None
    with file_path.open("rb") as file:
        head = file.read(_HEAD)
    if not any(name in head for name in _FORMATS):
        return None
    from everypath.pytest_plugin.regressions import collect

    return collect(parent, file_path)


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> Generator[None, object, object]:
    """A test that returns a spec must not pass just for having made it."""
    __tracebackhide__ = True
    test = pyfuncitem.obj
    if inspect.iscoroutinefunction(test) or inspect.isasyncgenfunction(test):
        return (yield)

    @functools.wraps(test)
    def checked(**arguments: Any) -> object:
        __tracebackhide__ = True
        returned = test(**arguments)
        if returned is None or "everypath.checker.spec" not in sys.modules:
            return returned
        from everypath.pytest_plugin.specs import check_returned

        return check_returned(pyfuncitem, test, returned)

    pyfuncitem.obj = checked
    try:
        return (yield)
    finally:
        pyfuncitem.obj = test


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and call.excinfo and "everypath.testing.failure" in sys.modules:
        from everypath.pytest_plugin.reports import tell

        tell(item, call.excinfo.value, report)
    return report
