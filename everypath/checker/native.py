"""Calling a kernel as machine code.

Importing numba takes longer than searching a million states, so numba only runs once: its object code is kept on
disk, and later runs load that with llvmlite.
"""

import ctypes
import os
import sys
import threading
from array import array
from collections.abc import Callable, Iterable
from functools import cache
from importlib.util import find_spec
from typing import Any

lazy from llvmlite import binding as llvm

from everypath.checker.object_code import Compiler, cache_paths, host, kept
from everypath.runtime.extras import install_command

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)
_NOTHING = ctypes.c_char * 0

_loading = threading.Lock()
_engine: Any = None
_compiler: Compiler | None = None
problem = ""
"""Why there will be no kernels, once `load` has failed."""
os.register_at_fork(after_in_child=lambda: globals().update(_compiler=None))  # Only its parent can wait for it.


def load() -> bool:
    """Whether `native` can be used yet. If not, and there is no `problem`, the kernels are being compiled."""
    global problem
    with _loading:
        if _engine is None and not problem:
            if find_spec("numba") is None:
                problem = f"numba is missing: {install_command('fast')}"
            elif sys.byteorder != "little" or sys.maxsize < 2**32:
                problem = "the kernels need a little-endian 64-bit processor"
            else:
                try:
                    _link()
                except (ImportError, OSError) as error:
                    problem = f"the kernels could not be compiled: {error}"
    return _engine is not None


def stop_compiling() -> None:
    global _compiler
    with _loading:
        if _compiler:
            _compiler.stop()
            _compiler = None


def native[**P](kernel: Callable[P, int], *args: P.args, **_: P.kwargs) -> int:
    """`kernel(*args)`, compiled. Nothing checks its indexes: the caller must have made room."""
    words = array("q")
    _flatten(args, words)
    return _entry(kernel.__name__)(words.buffer_info()[0])


def _flatten(arguments: Iterable[Any], words: array[int]) -> None:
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


def _link() -> None:
    global _engine, _compiler
    machine, identity = host()
    code = _compiler.code() if _compiler else kept(cache_paths(identity))
    if code is None:
        _compiler = _compiler or Compiler(cache_paths(identity))
        return
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engine = engine
