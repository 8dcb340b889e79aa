"""What the stored formats share: JSON that starts by saying what it is, and in which version."""

import json
from codecs import BOM_UTF8
from typing import Any

import msgspec

from everypath.runtime.errors import EverypathError

VERSION = 1
TRACE, SNAPSHOT, COUNTEREXAMPLE = "everypath-trace", "everypath-snapshot", "everypath-counterexample"


class FormatError(EverypathError):
    """A trace, snapshot or counterexample cannot be written or read, or is not for these machines."""


def write_document(kind: str, body: object, indent: int = 1) -> bytes:
    """With an indent of 0, it is one line."""
    document = {"format": kind, "version": VERSION, **msgspec.to_builtins(body)}
    return json.dumps(document, indent=indent or None).encode() + b"\n"


def read_document[T](kind: str, data: bytes, shape: type[T], first_line: int = 1) -> T:
    if not data.removeprefix(BOM_UTF8).strip():
        raise FormatError("it is empty")
    try:
        document: Any = json.loads(data.rstrip())
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise FormatError(f"line {line} is cut off, or is not JSON: {error.msg.removesuffix(' at')}") from None
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is not JSON: {error}") from None
    found = document.get("format") if isinstance(document, dict) else None
    if found != kind:
        raise FormatError(f"its format is {found!r}, not {kind!r}" if found else f"it is not an {kind} file")
    if document.get("version") != VERSION:
        raise FormatError(f"it has version {document.get('version')!r}, and this release reads only version {VERSION}")
    try:
        return msgspec.convert(document, shape)
    except msgspec.ValidationError as error:
        raise FormatError(f"it is not a valid {kind} file: {error}") from None
