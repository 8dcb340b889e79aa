import pytest

from everypath.checker import strategy


@pytest.fixture(params=["plain", "compiled"])
def each_search(request, monkeypatch):
    """Small specs would otherwise never reach the compiled search."""
    monkeypatch.setattr(strategy, "COMPILE_FROM", 0 if request.param == "compiled" else 10**9)
    monkeypatch.setattr(strategy, "MIN_WIDTH", 0)
