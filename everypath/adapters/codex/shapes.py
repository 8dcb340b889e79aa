"""What the typed forms of Codex's JSON have in common."""

from typing import Any

import msgspec

RequestId = int | str

UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""All that decoding JSON can raise."""


class Shape(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """A JSON object of Codex's. Fields that are not declared are ignored, and every enum is a plain string."""


# The hook turns a number that no float can hold into infinity, where the default would refuse the whole message.
decode_json = msgspec.json.Decoder(float_hook=float).decode


def variant(value: Any) -> str:
    """The name of an enum value, which Codex writes as `"name"`, `{"type": "name", ...}` or `{"name": ...}`."""
    if isinstance(value, dict):
        value = next(iter(value)) if len(value) == 1 and "type" not in value else value.get("type")
    return value if isinstance(value, str) else "unknown"


def text_at(value: Any, key: str) -> str | None:
    """The string under `key`, if `value` is an object that has one."""
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, str) else None


def object_at(value: Any, key: str) -> dict[str, Any]:
    """The object under `key`, or an empty one."""
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}
