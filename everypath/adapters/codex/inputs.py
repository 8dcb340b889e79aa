"""What a message can hold."""

import os
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Raw, Struct


class Image(Struct, frozen=True):
    """A picture: a file, or a `data:` URL."""

    source: str | os.PathLike[str]


class Skill(Struct, frozen=True):
    """A skill for the agent to use, and its `SKILL.md`."""

    name: str
    path: str | os.PathLike[str]


type Prompt = str | Image | Skill | Sequence[str | Image | Skill]


def encode_prompt(prompt: Prompt) -> Raw:
    parts = [prompt] if isinstance(prompt, str | Image | Skill) else prompt
    if not isinstance(parts, Sequence) or isinstance(parts, bytes):
        raise TypeError(f"a prompt is text, an Image, a Skill or a list of them, not {type(prompt).__name__}")
    content = list(map(_part, parts))
    if not any(part.get("text", "other").strip() for part in content):
        raise ValueError("the prompt is empty")
    return frozen_json(content, "the prompt")


def frozen_json(value: object, what: str) -> Raw:
    """Encode now, so that the caller gets the error, and later changes to the value are not sent."""
    try:
        return Raw(msgspec.json.encode(value, enc_hook=_plain))
    except (TypeError, UnicodeEncodeError, RecursionError) as error:
        raise ValueError(f"{what} cannot be sent as JSON: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str):  # a subclass, such as `Secret`
        return str.__str__(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")


def _part(part: object) -> dict[str, str]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, Skill):
        return {"type": "skill", "name": part.name, "path": _file(part.path, "skill")}
    if not isinstance(part, Image):
        raise TypeError(f"a part of a prompt is text, an Image or a Skill, not {type(part).__name__}")
    if isinstance(part.source, str) and part.source.startswith("data:"):
        return {"type": "image", "url": part.source}
    return {"type": "localImage", "path": _file(part.source, "image")}


def _file(path: str | os.PathLike[str], what: str) -> str:
    if not os.path.isfile(path):
        raise FileNotFoundError(f"the {what} {os.fspath(path)!r} is not a file")
    return os.path.abspath(path)
