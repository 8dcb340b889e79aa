"""Calling a kernel as machine code.

Importing numba takes longer than searching a million states, so numba only runs once: its object code is kept on
disk, and later runs load that with llvmlite.
"""

import base64
import ctypes
import hashlib
import os
import sys
import tempfile
import threading
from array import array
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from typing import Any, ParamSpec

from everypath.runtime.extras import install_command

P = ParamSpec("P")

_FORMAT = b"everypath kernels 1"
_SOURCES = ("kernels", "cycles", "lowering", "native")
_HERE = Path(__file__).parent
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_NOTHING = ctypes.c_char * 0
_POLL_SECONDS = 0.05

_loading = threading.Lock()
_engine: Any = None
problem = ""
"""Why there are no kernels, once `load` has failed."""


def load(poll: Callable[[], object]) -> bool:
    """Whether `native` can be used. `poll` is called now and then while the kernels are being compiled."""
    global _engine, problem
    with _loading:
        if _engine is None and not problem:
            if find_spec("numba") is None:
                problem = f"numba is missing: {install_command('fast')}"
            elif sys.byteorder != "little" or sys.maxsize < 2**32:
                problem = "the kernels need a little-endian 64-bit processor"
            else:
                try:
                    _engine = _link(poll)
                except (ImportError, OSError) as error:
                    problem = f"the kernels could not be compiled: {error}"
    return _engine is not None


def native(kernel: Callable[P, int], *args: P.args, **_: P.kwargs) -> int:
    """`kernel(*args)`, compiled. Nothing checks its indexes: the caller must have made room."""
    words = array("q")
    _flatten(args, words)
    return _entry(kernel.__name__)(words.buffer_info()[0])


def _flatten(arguments: Iterable[Any], words: "array[int]") -> None:
    for argument in arguments:
        if isinstance(argument, int):
            words.append(argument)
        elif isinstance(argument, tuple):
            _flatten(argument, words)
        else:
            words.append(ctypes.addressof(_NOTHING.from_buffer(argument)))


@cache
def _entry(name: str) -> Callable[[int], int]:
    return _ENTRY(_engine.get_function_address(f"everypath_{name}"))


def host() -> tuple[Any, str]:
    """LLVM's target for this processor, and what tells its code from any other's."""
    import llvmlite
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**processor, opt=3, jit=True)
    return machine, repr((llvmlite.__version__, machine.triple, processor))


def _link(poll: Callable[[], object]) -> Any:
    from llvmlite import binding as llvm

    machine, identity = host()
    sources = b"".join((_HERE / f"{name}.py").read_bytes() for name in _SOURCES)
    key = hashlib.sha256(_FORMAT + sources + identity.encode()).hexdigest()[:24]
    code = cached(f"kernels-{key}.bin", cache_folders(), lambda: _compile(poll))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _compile(poll: Callable[[], object]) -> bytes:
    """In a process of its own, so that numba's memory is given back, and the search's limits still hold."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_HERE.parents[1]), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-P", "-m", "everypath.checker.lowering"]
    with Popen(command, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=PIPE) as compiler:
        try:
            while True:
                with suppress(TimeoutExpired):
                    code, errors = compiler.communicate(timeout=_POLL_SECONDS)
                    break
                poll()
        finally:
            compiler.kill()
    if compiler.returncode:
        raise OSError(errors.decode(errors="replace").strip().rpartition("\n")[2] or f"status {compiler.returncode}")
    return base64.b64decode(code.splitlines()[-1])


def cache_folders() -> list[Path]:
    """Beside the package's bytecode, or for a read-only install in the user's cache."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return [_HERE / "__pycache__", *([home / "everypath"] if home.is_absolute() else [])]


def cached(name: str, folders: list[Path], build: Callable[[], bytes]) -> bytes:
    """What `build` returns, kept in the first folder that can be written to. A damaged file is built again."""
    for folder in folders:
        with suppress(OSError):
            content = (folder / name).read_bytes()
            if hashlib.sha256(content[32:]).digest() == content[:32]:
                return content[32:]
    code = build()
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                Path(scratch, name).write_bytes(hashlib.sha256(code).digest() + code)
                Path(scratch, name).replace(folder / name)
            break
    return code
