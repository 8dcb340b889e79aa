"""The kernels' object code: compiled once, in a process of its own, and kept on disk.

That process gives numba's memory back, and leaves the search free to go on meanwhile. If the search ends first, it
still fills the cache for the next one.
"""

import base64
import fcntl
import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any

lazy import llvmlite
lazy from llvmlite import binding as llvm

lazy from everypath.checker.lowering import object_code

_FORMAT = b"everypath kernels 1"
_SOURCES = ("kernels", "cycles", "lowering", "object_code")
_HERE = Path(__file__).parent


class Compiler:
    """It keeps the code at the first of `paths` that can be written to."""

    def __init__(self, paths: list[Path]) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        search_path = [str(_HERE.parents[1]), os.environ.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
        command = [sys.executable, "-P", "-m", __name__, *map(str, paths)]
        # Not a pipe, which would hold the process up if nobody came back to read it.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = Popen(command, env=environment, stdin=DEVNULL, stdout=self._output, stderr=self._output)

    def code(self) -> bytes | None:
        """None until it has finished."""
        if (status := self._process.poll()) is None:
            return None
        with self._output as output:
            output.seek(0)
            last = output.read().strip().rpartition(b"\n")[2]
        if status or not last.startswith(_FORMAT):
            raise OSError(last.decode(errors="replace") or f"status {status}")
        return base64.b64decode(last.removeprefix(_FORMAT))

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()


def host() -> tuple[Any, str]:
    """LLVM's target for this processor, and what tells its code from any other's."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**processor, opt=3, jit=True)
    return machine, repr((llvmlite.__version__, machine.triple, processor))


def cache_paths(identity: str) -> list[Path]:
    """Beside the package's bytecode, or for a read-only install in the user's cache."""
    sources = b"".join((_HERE / f"{name}.py").read_bytes() for name in _SOURCES)
    name = f"kernels-{hashlib.sha256(_FORMAT + sources + identity.encode()).hexdigest()[:24]}.bin"
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return [_HERE / "__pycache__" / name, *([home / "everypath" / name] if home.is_absolute() else [])]


def kept(paths: list[Path]) -> bytes | None:
    """The first of these files that is not damaged."""
    for path in paths:
        with suppress(OSError):
            content = path.read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                return content[32:]
    return None


def keep(code: bytes, paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                Path(scratch, path.name).write_bytes(hashlib.sha256(code).digest() + code)
                Path(scratch, path.name).replace(path)
            return


def _compile(paths: list[Path]) -> bytes:
    with open(__file__, "rb") as turn:
        with suppress(OSError):  # Of several that start together, one compiles and the others find its file.
            fcntl.flock(turn, fcntl.LOCK_EX)
        if (code := kept(paths)) is None:
            keep(code := object_code(host()[0]), paths)
    return code


if __name__ == "__main__":
    print("\n" + (_FORMAT + base64.b64encode(_compile(list(map(Path, sys.argv[1:]))))).decode(), flush=True)
    os._exit(0)  # The code must be the last line, whatever numba has to say as it closes.
