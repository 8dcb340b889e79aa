import pytest
from agent_rig import Clock, Tapped, open_core


@pytest.fixture
def path(tmp_path):
    return tmp_path / "project.db"


@pytest.fixture
def clock():
    """It stands still, so a lock expires when a test says so and never because the machine is busy."""
    return Clock()


@pytest.fixture
def core(path, clock):
    with open_core(path, clock=clock) as core:
        yield Tapped(core)


@pytest.fixture
def other(path, clock):
    """A second editor's connection to the same file."""
    with open_core(path, clock=clock, busy_timeout_seconds=0.05) as core:
        yield core
