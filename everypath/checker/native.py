"""Calling a kernel as machine code.

Importing numba takes longer than searching a million states, so numba only runs once: its object code is kept on
disk, and later runs load that with llvmlite.
"""

import ctypes
import hashlib
import os
import sys
import tempfile
from array import array
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ParamSpec

P = ParamSpec("P")

_FORMAT = b"everypath kernels 1"
_SOURCES = ("kernels", "cycles", "lowering")
_HERE = Path(__file__).parent
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_NOTHING = ctypes.c_char * 0


@cache
def available() -> bool:
    return sys.byteorder == "little" and sys.maxsize > 2**32 and find_spec("numba") is not None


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
    return _ENTRY(_engine().get_function_address(f"everypath_{name}"))


@cache
def _engine() -> Any:
    import llvmlite
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**processor, opt=3, jit=True)
    sources = b"".join((_HERE / f"{name}.py").read_bytes() for name in _SOURCES)
    key = hashlib.sha256(_FORMAT + sources + repr((llvmlite.__version__, machine.triple, processor)).encode())

    def build() -> bytes:
        from everypath.checker.lowering import object_code

        return object_code(machine)

    code = cached(f"kernels-{key.hexdigest()[:24]}.bin", cache_folders(), build)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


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
