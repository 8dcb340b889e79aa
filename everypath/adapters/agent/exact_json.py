"""JSON that reads back as what was written. An encoder alone turns NaN into null, and the key 1 into "1"."""

import math
from contextlib import suppress

import msgspec


def encode(value: object, name: str) -> bytes:
    """Raises `ValueError`, with the path from `name`, for a part that would come back changed. Tuples pass as lists."""
    with suppress(TypeError):
        encoded = msgspec.json.encode(value)
        if msgspec.json.decode(encoded) == value:
            return encoded
    _check(value, name)
    return msgspec.json.encode(value)


def _check(value: object, path: str) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            if not isinstance(key, str):
                raise ValueError(f"{path} has the key {key!r}, but JSON has only text keys")
            _check(item, f"{path}[{key!r}]")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _check(item, f"{path}[{index}]")
    elif not (isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))):
        raise ValueError(f"{path} is {value!r}, which JSON cannot hold")
