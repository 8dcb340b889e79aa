"""The `config.toml` that points Codex at a scripted model."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any

# Each of these turns off something that would want the network or the user's login shell.
_OFFLINE = {
    "check_for_update_on_startup": False,
    "web_search": "disabled",
    "allow_login_shell": False,
    "analytics.enabled": False,
    "skills.bundled.enabled": False,
    "features": {"plugins": False, "apps": False, "shell_snapshot": False},
}


def config_toml(url: str, model: str, retries: int, extra: Mapping[str, Any]) -> str:
    """The file's text. A top-level key of `extra` is a dotted path, as for `codex -c`; its settings win."""
    provider = {
        "name": "scripted",
        "base_url": url,
        "wire_api": "responses",
        "request_max_retries": 0,  # a client never hears of these
        "stream_max_retries": retries,
        "stream_idle_timeout_ms": 300_000,
    }
    ours = {"model": model, "model_provider": "scripted", "model_providers.scripted": provider}
    settings = {
        path: leaf
        for layer in (ours, _OFFLINE, extra)
        for key, value in layer.items()
        for path, leaf in _leaves(tuple(key.split(".")), value)
    }
    return "".join(f"{'.'.join(map(_toml, path))} = {_toml(leaf)}\n" for path, leaf in settings.items())


def _leaves(path: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from _leaves((*path, key), inner)
    else:
        yield path, value


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if value is None:
        raise ValueError("a Codex setting cannot be None: TOML has no such value")
    return json.dumps(value, ensure_ascii=False, default=os.fspath).replace("\x7f", "\\u007f")
