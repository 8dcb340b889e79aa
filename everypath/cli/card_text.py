"""What a card asks, as lines for a terminal. Nothing is left out, and characters that cannot be seen are spelt out."""

import json
from collections.abc import Iterable, Iterator

from everypath.adapters.codex import (
    Card,
    Change,
    CommandApproval,
    ElicitationRequest,
    FileChangeApproval,
    PermissionsRequest,
    UserInputRequest,
)
from everypath.checker.values import printable
from everypath.cli.screen import BOLD, CYAN, DIM, GREEN, RED, YELLOW

type Line = tuple[str, str]
"""Text and its style."""

_SIGNS = {"add": "+", "delete": "-"}
_DIFF_STYLES = {"+": GREEN, "-": RED, "@": CYAN}


def describe(card: Card) -> Iterator[Line]:
    request = card.request
    match request:
        case CommandApproval():
            yield _title("Codex wants to use the network" if request.network else "Codex wants to run a command")
            yield from quoted(request.command or "", BOLD)
            yield from _facts(
                folder=request.cwd,
                network=request.network,
                permissions=request.additional_permissions,
                reason=request.reason,
            )
        case FileChangeApproval():
            yield _title("Codex wants to change files")
            yield from diffs(card.changes) if card.changes else quoted("It has not said which.", YELLOW)
            yield from _facts(below=request.grant_root, reason=request.reason)
        case PermissionsRequest():
            yield _title("Codex wants more permissions")
            yield from _facts(permissions=request.permissions, folder=request.cwd, reason=request.reason)
        case UserInputRequest():
            yield _title("Codex has a question" if len(request.questions) == 1 else "Codex has questions")
        case ElicitationRequest():
            yield _title(f"The MCP server {request.server} asks")
            yield from quoted(request.message)
            yield from _facts(open=request.url, details=request.meta)
        case _:
            yield _title(f"Codex sent the request {request.method}")


def diffs(changes: Iterable[Change]) -> Iterator[Line]:
    for change in changes:
        yield printable(f"{change.kind} {change.path}{f' -> {change.moved_to}' if change.moved_to else ''}"), BOLD
        sign = _SIGNS.get(change.kind, "")
        for line in _lines(change.diff):
            yield f"  {sign}{line}", _DIFF_STYLES.get((sign + line)[:1], "")


def quoted(text: str, style: str = "") -> Iterator[Line]:
    """With a bar on each line, so that none can pass for the command's own."""
    return ((f"  | {line}", style) for line in _lines(text))


def _lines(text: str) -> list[str]:
    lines = text.removesuffix("\n").split("\n") if text else []
    return ["\t".join(map(printable, line.split("\t"))) for line in lines]


def _title(text: str) -> Line:
    return printable(f"? {text}"), YELLOW


def _facts(**facts: object) -> Iterator[Line]:
    for name, value in facts.items():
        if value:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield printable(f"  {name}: {text}"), DIM
