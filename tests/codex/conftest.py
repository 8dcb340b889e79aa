import asyncio
import inspect
import logging

import pytest
from codex_stand_in import VirtualLoop


def pytest_configure(config):
    config.addinivalue_line("markers", "virtual_time: run this async test on a loop whose clock skips every wait")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run an async test. An error that only reaches the loop's exception handler fails it too."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    errors = []
    with asyncio.Runner(loop_factory=VirtualLoop if pyfuncitem.get_closest_marker("virtual_time") else None) as runner:
        runner.get_loop().set_exception_handler(lambda loop, context: errors.append(context))
        runner.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    assert not errors
    return True


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    """A thread works in the current directory."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture(autouse=True)
def client_never_breaks(request, caplog):
    yield
    records = caplog.get_records("call")
    broken = [r.exc_info for r in records if r.levelno >= logging.ERROR and r.message == "the client has failed"]
    assert not broken or "breaks" in request.node.name
