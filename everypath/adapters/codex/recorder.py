"""Writes what passes over the wire, for `everypath conform`. Only the owner can read the file."""

import time

import msgspec

from everypath.adapters.codex.errors import CodexError
from everypath.adapters.codex.shapes import UNREADABLE, decode_json
from everypath.adapters.private_files import Log, StrPath

VERSION = 1
_SECRET_METHODS = ("account/login/", "account/chatgptAuthTokens/", "account/bedrock/", "account/gcp/", "getAuthStatus",
                   "account/gatewayOAuth/", "mcpServer/oauth/", "config/", "modelProvider/config/")  # fmt: skip
_WITHHELD = {"withheld": True}


class Recorder:
    """If a line cannot be written, the recording stops there and the client carries on; `close` raises the error."""

    def __init__(self, path: StrPath) -> None:
        self._log = Log(path)
        self._start = time.monotonic()
        self._first = self._open = True
        self._failure: OSError | None = None
        self._secret: set[tuple[int, str, str]] = set()

    def write(self, process: int, direction: str, line: bytes) -> None:
        if self._failure or not self._open:
            return
        try:
            message = decode_json(line)
        except UNREADABLE:
            return
        if not isinstance(message, dict):
            return
        id = repr(message.get("id"))
        if str(message.get("method")).startswith(_SECRET_METHODS):
            message["params"] = _WITHHELD
            if "id" in message:
                self._secret.add((process, "in" if direction == "out" else "out", id))
        elif "method" not in message and (process, direction, id) in self._secret:
            self._secret.remove((process, direction, id))
            message = {"id": message["id"], "result": _WITHHELD}
        row = {"t": round(time.monotonic() - self._start, 6), "dir": direction, "msg": message}
        row |= {"proc": process} if process > 1 else {}
        row |= {"version": VERSION} if self._first else {}
        self._first = False
        try:
            self._log.write(msgspec.json.encode(row) + b"\n")
        except OSError as error:
            self._failure = error

    def close(self) -> None:
        self._open = False
        self._log.close()
        if self._failure:
            raise CodexError(f"the recording stops early: {self._failure}") from self._failure
