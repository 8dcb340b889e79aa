"""The command that installs what an extra brings."""

import shlex
import sys
from importlib.util import find_spec

REQUIREMENTS = {
    "fast": ("numba>=0.68",),
    "draw": ("pygraphviz>=2.0.4",),
    "codex": ("openai-codex-cli-bin>=0.173,<0.174",),
    "transitions": ("transitions>=0.9.3,<0.10",),
    "cluster": ("distributed>=2027.1",),
    "test": ("hypothesis>=6.179", "pytest>=9.2"),
}
"""As in pyproject.toml, which a test compares it with."""


def install_command(*extras: str, again: bool = False) -> str:
    """It names this interpreter, since the `pip` on PATH may be another's, and never everypath, which no index has."""
    if find_spec("pip"):
        install = [sys.executable, "-m", "pip", "install"]
    else:  # uv makes environments that have no pip
        install = ["uv", "pip", "install", "--python", sys.executable]
    requirements = [requirement for extra in extras for requirement in REQUIREMENTS[extra]]
    return shlex.join(install + ["--force-reinstall"] * again + requirements)
