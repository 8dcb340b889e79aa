"""Each bundled spec under Hypothesis, at bounds that no search could finish."""

import pytest
from hypothesis import strategies as st
from stateful_rig import explore

from everypath.cli.targets import values_in
from everypath.specs import BUNDLED
from everypath.testing import stateful

CODEX = {"faults": 3, "ahead": 5, "retries": 3, "looks": 3}
AGENTS = {"commands": st.integers(2, 5), "edits": 3, "faults": st.integers(0, 4), "rival_faults": 2}


@pytest.mark.parametrize("name", BUNDLED)
def test_no_run_past_the_bounds_breaks_a_property(name):
    (make,) = values_in(name)[1].values()
    explore(stateful(make, **AGENTS if name == "agent-lock" else CODEX), examples=8, steps=60)
