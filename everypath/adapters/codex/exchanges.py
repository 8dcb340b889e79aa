"""From each of the machines' requests to Codex's method, and from its result to the reply.

An exchange is a generator: it yields a method with its parameters and is sent the result. Only a list that comes
in pages takes more than one turn.
"""

from collections.abc import Callable, Generator, Mapping
from typing import Any, Literal

from msgspec import Raw

from everypath import __version__
from everypath.adapters.codex import responses
from everypath.adapters.codex.directory import Directory, Order
from everypath.adapters.codex.responses import TurnSnapshot
from everypath.adapters.codex.shapes import decode_json, object_at, variant
from everypath.machines import wire
from everypath.machines.terms import Access, Failure, TurnStatus

type Call = tuple[str, object]
type Exchange = Generator[Call, Raw, wire.Reply | None]

# The approval policy, and the sandbox as a thread and as a turn name it.
_ACCESS: dict[Access, tuple[str, str, str]] = {
    "read-only": ("on-request", "read-only", "readOnly"),
    "workspace": ("on-request", "workspace-write", "workspaceWrite"),
    "unrestricted": ("never", "danger-full-access", "dangerFullAccess"),
}
_WORKSPACE = {
    "writable_roots": "writableRoots",
    "network_access": "networkAccess",
    "exclude_slash_tmp": "excludeSlashTmp",
    "exclude_tmpdir_env_var": "excludeTmpdirEnvVar",
}
_DETACHED: dict[str, Literal["detached", "applied"]] = {
    "detachedForReplay": "detached",
    "alreadyDetachedForReplay": "detached",
    "applied": "applied",
}
_NO_THREAD = "00000000-0000-0000-0000-000000000000"
_FIRST_PAGE, _PAGE = 5, 50


class Refused(Exception):
    """Thrown into an exchange in place of a result."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def turn_status(status: str) -> TurnStatus:
    """A status that this client does not know must not pass for success."""
    return "completed" if status == "completed" else "interrupted" if status == "interrupted" else "failed"


def access_of(opened: responses.OpenedThread) -> Access | None:
    has = (opened.approval_policy, opened.sandbox, opened.approvals_reviewer)
    return next((level for level, (policy, _, box) in _ACCESS.items() if has == (policy, box, "user")), None)


def exchange(request: wire.Request, directory: Directory, order_of: Callable[[str], Order]) -> Exchange:
    to = (request.child, request.run, request.thread)
    match request:
        case wire.Initialize():
            client = {"name": "everypath", "title": "everypath", "version": __version__}
            yield "initialize", {"clientInfo": client, "capabilities": {"experimentalApi": True}}
            return wire.Initialized(*to)
        case wire.Probe():
            try:
                yield "thread/unload", {"threadId": _NO_THREAD}
            except Refused as refusal:
                if refusal.failure.cause == "busy":
                    raise
                return wire.Probed(*to, fork=refusal.failure.cause != "unsupported")
            return wire.Probed(*to, fork=True)
        case wire.Perform():
            order = order_of(request.run)
            return wire.Done(*to, (yield order.method, order.params))
        case wire.OpenThread():
            return (yield from _open(request, order_of(request.run), directory))
        case wire.ReadParent():
            result = yield "thread/read", {"threadId": directory.id(request.of)}
            parent = responses.thread_info(result).parent
            return wire.ParentRead(*to, request.of, parent and directory.key(parent))
    if (id := directory.id(request.thread)) is None:
        raise Refused(Failure("vanished"))
    return (yield from _about_thread(request, {"threadId": id}, order_of))


def _open(request: wire.OpenThread, order: Order, directory: Directory) -> Exchange:
    entry, options = order.thread, order.options
    policy, sandbox, _ = _ACCESS[request.access]
    params = {**order.settings, "approvalPolicy": policy, "approvalsReviewer": "user", "sandbox": sandbox}
    params |= _given(model=options.get("model"))
    if effort := options.get("effort"):  # A goal's turns have no `turn/start` to carry it.
        config = params.get("config")
        params["config"] = {**(config if isinstance(config, Mapping) else {}), "model_reasoning_effort": effort}
    source, before = entry.id or entry.forked_from, entry.id
    if source is None or request.anew:
        result = yield "thread/start", params
    else:
        params.pop("dynamicTools", None)  # Codex keeps them with the thread.
        method = "thread/resume" if entry.id else "thread/fork"
        result = yield method, params | {"threadId": source, "excludeTurns": True}
    opened = responses.opened_thread(result)
    if entry.id == before:  # If not, this is a late answer, and another run has made the thread since.
        directory.name(entry, opened.thread)
    if request.access == "workspace" != access_of(opened):
        order.workspace = yield from _workspace(opened.cwd, params.get("config"))
    return wire.ThreadOpened(request.child, request.run, request.thread, access_of(opened))


def _workspace(cwd: str | None, overrides: object) -> Generator[Call, Raw, dict[str, object]]:
    """A loaded thread changes its sandbox only with a turn, and there Codex ignores the user's settings for it."""
    table = "sandbox_workspace_write"
    try:
        config = object_at(decode_json((yield "config/read", {"cwd": cwd})), "config")
    except Refused:
        return {"excludeSlashTmp": True, "excludeTmpdirEnvVar": True}  # No setting can be narrower.
    settings = object_at(config, table) | object_at(overrides, table)
    dotted = overrides if isinstance(overrides, dict) else {}
    return _given(**{name: dotted.get(f"{table}.{key}", settings.get(key)) for key, name in _WORKSPACE.items()})


def _about_thread(request: wire.Request, thread: dict[str, Any], order_of: Callable[[str], Order]) -> Exchange:
    to = (request.child, request.run, request.thread)
    match request:
        case wire.StartTurn():
            order = order_of(request.run)
            if order.method:
                yield order.method, thread
                return wire.TurnAccepted(*to, None)
            result = yield "turn/start", thread | _turn_params(request, order)
            return wire.TurnAccepted(*to, responses.started_turn(result))
        case wire.SteerTurn():
            yield "turn/steer", thread | _message(request) | {"input": order_of(request.message).content}
        case wire.Detach():
            result = decode_json((yield "turn/detachPendingInputForReplay", thread | _message(request)))
            words = map(variant, result.values() if isinstance(result, dict) else [result])
            return wire.Detached(*to, request.message, next(filter(None, map(_DETACHED.get, words)), "blocked"))
        case wire.Interrupt():
            yield "turn/interrupt", thread | {"turnId": request.turn or ""}
        case wire.ReadStatus():
            yield "thread/read", thread
            return wire.StatusRead(*to)
        case wire.Unsubscribe():
            result = decode_json((yield "thread/unsubscribe", thread))
            return wire.Unsubscribed(*to, loaded=result != {"status": "notLoaded"})
        case wire.UnloadNow():
            yield "thread/unload", thread
            return wire.Unsubscribed(*to, loaded=False)
        case wire.GetGoal():
            return wire.GoalRead(*to, _is_active((yield "thread/goal/get", thread)))
        case wire.SetGoal():
            params = order_of(request.run).params
            assert isinstance(params, Mapping)
            return wire.GoalSet(*to, _is_active((yield "thread/goal/set", {**thread, **params, "status": "active"})))
        case wire.PauseGoal():
            yield "thread/goal/set", thread | {"status": "paused"}
            return wire.GoalPaused(*to)
        case wire.FindTurn():
            turns = yield from _history(thread, "full", lambda turn: turn.id == request.turn)
            if not turns or turns[-1].id != request.turn:
                return wire.TurnFound(*to, request.turn, "missing")
            status = turns[-1].status
            found: TurnStatus | Literal["running"] = "running" if status == "inProgress" else turn_status(status)
            return wire.TurnFound(*to, request.turn, found, len(turns) == 1, turns[-1])
        case wire.FindLastTurn():
            turns = yield from _history(thread, "notLoaded", lambda turn: turn.status != "inProgress")
            return wire.LastTurnFound(*to, turns[-1].id if turns and turns[-1].status != "inProgress" else None)
        case wire.ListTurns():
            turns = yield from _history(thread, "notLoaded", lambda turn: turn.id == request.after)
            ids = tuple(turn.id for turn in reversed(turns))
            later = ids if request.after is None else ids[1:] if ids[:1] == (request.after,) else ()
            return wire.TurnsListed(*to, request.after, later)
        case _:
            raise NotImplementedError(request)
    return None


def _history(
    thread: dict[str, Any], view: str, last: Callable[[TurnSnapshot], bool]
) -> Generator[Call, Raw, list[TurnSnapshot]]:
    """The turns from the newest back to the first for which `last` holds, or all."""
    turns: list[TurnSnapshot] = []
    params = thread | {"sortDirection": "desc", "itemsView": view, "limit": _FIRST_PAGE}
    while True:
        try:
            page = responses.turn_page((yield "thread/turns/list", params))
        except Refused as refusal:
            if refusal.failure.cause == "vanished":
                return turns
            raise
        for turn in page.turns:
            turns.append(turn)
            if last(turn):
                return turns
        if page.cursor is None or not page.turns:
            return turns
        params = params | {"cursor": page.cursor, "limit": _PAGE}


def _turn_params(request: wire.StartTurn, order: Order) -> dict[str, object]:
    options = order.options
    params = _given(model=options.get("model"), effort=options.get("effort"), outputSchema=options.get("output_schema"))
    params |= _given(input=order.content, clientUserMessageId=request.run) if request.has_message else _given(input=[])
    if request.override:
        policy, _, sandbox = _ACCESS[request.override]
        box = {"type": sandbox, **(order.workspace or {})}
        params |= {"approvalPolicy": policy, "approvalsReviewer": "user", "sandboxPolicy": box}
    return params


def _message(request: wire.AboutMessage) -> dict[str, object]:
    return {"expectedTurnId": request.turn, "clientUserMessageId": request.message}


def _is_active(result: Raw) -> bool:
    goal = responses.goal(result)
    return goal is not None and goal.status == "active"


def _given(**params: object) -> dict[str, object]:
    return {name: value for name, value in params.items() if value is not None}
