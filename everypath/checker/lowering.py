"""Compiling the kernels, with numba, to object code that needs nothing of numba's to run."""

import inspect
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, get_type_hints

import numba
from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from everypath.checker import cycles, kernels
from everypath.checker.buffers import Bytes, Ints, Slots, Words

_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_ELEMENTS = {Bytes: types.uint8, Ints: types.int32, Slots: types.uint32, Words: types.int64}


def object_code(machine: Any) -> bytes:
    """Each public function `f` becomes `everypath_f`, which takes a pointer to its arguments, a word each."""
    linked = llvm.parse_assembly("")
    for module in (kernels, cycles):
        for name, kernel in _jitted(module).items():
            entry = _entry(kernel)
            part = llvm.parse_assembly(entry.inspect_llvm())
            for symbol in (*part.functions, *part.global_variables):
                if symbol.name == entry.native_name:
                    symbol.name = f"everypath_{name}"
                elif not symbol.is_declaration:
                    symbol.linkage = "internal"
            linked.link_in(part)
    # What numba calls when a kernel raises. None does, but the loader wants an address for each name.
    stubs = ir.Module()
    for symbol in linked.functions:
        if symbol.is_declaration and symbol.name.startswith(("numba_", "NRT_")):
            stub = ir.Function(stubs, ir.FunctionType(ir.VoidType(), []), symbol.name)
            ir.IRBuilder(stub.append_basic_block()).unreachable()
    linked.link_in(llvm.parse_assembly(str(stubs)))
    code: bytes = machine.emit_object(linked)
    return code


def _jitted(module: ModuleType) -> dict[str, Any]:
    """The module's public functions, compiled in a copy of its namespace so that the plain ones stay as they are."""
    namespace = dict(vars(module))
    own = [name for name, f in namespace.items() if inspect.isfunction(f) and f.__module__ == module.__name__]
    for name in own:
        copy = FunctionType(namespace[name].__code__, namespace, name)
        copy.__annotations__ = namespace[name].__annotations__
        namespace[name] = numba.njit(
            copy, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=name.startswith("_"), **_OPTIONS
        )
    namespace.update({f.__name__: intrinsic(f) for f in (_times, _lowest_bit, _prefetch, _copy_flipped)})
    return {name: namespace[name] for name in own if not name.startswith("_")}


def _entry(kernel: Any) -> Any:
    def entry(arguments: Any) -> Any:
        return kernel(*arguments[0])

    parameters = [_type(hint) for name, hint in get_type_hints(kernel.py_func).items() if name != "return"]
    return numba.cfunc(types.int64(types.CPointer(types.Tuple(parameters))), **_OPTIONS)(entry)


def _type(hint: Any) -> Any:
    if hint is int:
        return types.int64
    if hint in _ELEMENTS:
        return types.CPointer(_ELEMENTS[hint])
    return types.BaseTuple.from_types([_type(field) for field in get_type_hints(hint).values()], hint)


_Intrinsic = tuple[Any, Callable[..., Any]]


def _times(typing: Any, left: Any, right: Any) -> _Intrinsic:
    return types.int64(types.int64, types.int64), lambda context, builder, signature, args: builder.mul(*args)


def _lowest_bit(typing: Any, word: Any) -> _Intrinsic:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(1))


def _prefetch(typing: Any, items: Any, index: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        address = builder.bitcast(builder.gep(args[0], [args[1]]), pointer)
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        builder.call(prefetch, [address, number(0), number(3), number(1)])  # to read, into every cache, as data
        return context.get_dummy_value()

    return types.void(items, types.int64), generate


def _copy_flipped(typing: Any, flips: Any, first: Any, word: Any, targets: Any, row: Any) -> _Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four, lanes = ir.VectorType(ir.IntType(64), 4), ir.VectorType(ir.IntType(32), 4)
        source, target = (builder.bitcast(builder.gep(args[at], [args[at + 1]]), four.as_pointer()) for at in (0, 3))
        one = builder.insert_element(four(None), args[2], ir.IntType(32)(0))
        flipped = builder.xor(builder.load(source, align=8), builder.shuffle_vector(one, one, lanes(None)))
        builder.store(flipped, target, align=8)
        return context.get_dummy_value()

    return types.void(flips, types.int64, types.int64, targets, types.int64), generate
