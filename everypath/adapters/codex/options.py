"""The settings of a run. The client and the thread take the same ones, as defaults."""

import sys
from collections.abc import Mapping
from typing import Any, TypedDict, cast, get_args

from everypath.adapters.codex.inputs import frozen_json
from everypath.adapters.codex.shapes import decode_json
from everypath.machines.terms import Access
lazy from everypath.adapters.codex.cards import Handler


class Options(TypedDict, total=False):
    access: Access
    on_request: Handler | None
    model: str | None
    effort: str | None
    output_schema: Mapping[str, Any] | None
    timeout: float | None
    card_timeout: float | None
    keep_loaded: bool


_KINDS = {"model": str, "effort": str, "output_schema": Mapping, "keep_loaded": bool}


def merge(defaults: Options, given: Options) -> Options:
    merged: Any = {**defaults, **given}
    for name, value in given.items():
        if name not in Options.__annotations__:
            raise TypeError(f"there is no option {name!r}, only {', '.join(Options.__annotations__)}")
        if name == "access" and value not in get_args(Access.__value__):
            raise ValueError(f"access must be one of {', '.join(get_args(Access.__value__))}; not {value!r}")
        if value is None:
            continue
        if name == "on_request" and not callable(value):
            raise TypeError(f"on_request must be a function that takes a card, not {value!r}")
        if name in ("timeout", "card_timeout") and not _is_duration(value):
            raise ValueError(f"{name} must be a finite number of seconds above 0, or None; not {value!r}")
        if kind := _KINDS.get(name):
            if not isinstance(value, kind):
                raise TypeError(f"{name} must be a {kind.__name__}, not {value!r}")
            merged[name] = decode_json(frozen_json(value, name))
    return cast(Options, merged)


def _is_duration(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= sys.float_info.max
