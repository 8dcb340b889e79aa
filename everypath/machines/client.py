"""The Codex client: how its machines are wired. The adapter runs this system, and the specs check it."""

from everypath.machines.approval import RouteClosed, approval
from everypath.machines.call import RETRIES, HangUp, StopRetrying, Unsent, call
from everypath.machines.child import Leave, child
from everypath.machines.owner_lease import owner_lease
from everypath.machines.registry import Close, registry
from everypath.machines.route import route
from everypath.machines.run import run
from everypath.machines.stop_ladder import stop_ladder
from everypath.machines.turn_reader import turn_reader
from everypath.machines.wire import ChildExited, ThreadClosed, TurnCompleted
from everypath.runtime.system import System


def client(retries: int = RETRIES) -> System:
    """An event reaches its machines in the order of these lines, and three things depend on that order.

    The approvals hear a completion before the reader does (A7). The reader reports a turn's end before the ladder
    reports the stop. The runs hear `Close` before the registry retires their children.
    """
    system = System("client")
    system.add(call, Unsent(retries), key=("child", "run", "request"), broadcast=StopRetrying | HangUp | ChildExited)
    system.add(approval, key=("child", "request"), broadcast=TurnCompleted | RouteClosed | ThreadClosed | ChildExited)
    system.add(turn_reader, key=("child", "thread"), broadcast=ChildExited)
    system.add(route, key="run")
    system.add(stop_ladder, key=("child", "thread"), broadcast=ChildExited)
    system.add(owner_lease, key="thread", broadcast=ChildExited)
    system.add(run, key="run", broadcast=Close)
    system.add(child, key="child", broadcast=Leave)
    system.add(registry)
    return system
