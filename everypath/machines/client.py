"""The Codex client: how its machines are wired. The adapter runs this system, and the specs check it."""

from everypath.machines.application import Close
from everypath.machines.approval import approval
from everypath.machines.call import RETRIES, Unsent, call
from everypath.machines.child import child
from everypath.machines.chore import chore
from everypath.machines.errand import errand
from everypath.machines.goal_chain import LOOKS, Absent, goal_chain
from everypath.machines.goal_pause import goal_pause
from everypath.machines.lineage import lineage
from everypath.machines.message import message
from everypath.machines.observer import observer
from everypath.machines.opening import opening
from everypath.machines.outbox import outbox
from everypath.machines.owner_lease import owner_lease
from everypath.machines.reconnect import IN_A_ROW, Steady, reconnect
from everypath.machines.registry import registry
from everypath.machines.route import route
from everypath.machines.run import run
from everypath.machines.signals import (
    Halt,
    Insist,
    Leave,
    OfSubagent,
    RouteClosed,
    ShutDown,
    StopRetrying,
    UnloadThread,
)
from everypath.machines.stop_ladder import stop_ladder
from everypath.machines.subagent import subagent
from everypath.machines.turn_reader import turn_reader
from everypath.machines.unloading import unloading
from everypath.machines.wire import ChildExited, ThreadClosed, TurnCompleted
from everypath.runtime.system import System

THREAD = ("child", "thread")


def client(retries: int = RETRIES, looks: int = LOOKS, reconnects: int = IN_A_ROW) -> System:
    """An event reaches its machines in the order of these lines, and some things depend on that order.

    The approvals hear a completion or a shutdown first (A7). A run or a message exists by the time that the outbox
    admits or wakes it. The runs hear `Close` before the registry retires their children. And each machine hears of
    a child's exit before the child tells its runs that it is lost.
    """
    system = System("client")
    system.add(call, Unsent(retries), key=("child", "run", "request"), broadcast=StopRetrying | Leave | ChildExited)
    about_many = TurnCompleted | RouteClosed | UnloadThread | ThreadClosed | OfSubagent | ShutDown | ChildExited
    system.add(approval, key=("child", "request"), broadcast=about_many)
    system.add(message, key=("thread", "message"), broadcast=TurnCompleted | Halt | ChildExited)
    system.add(owner_lease, key="thread", broadcast=ChildExited)
    system.add(turn_reader, key=THREAD, broadcast=ChildExited)
    system.add(route, key="run")
    system.add(goal_chain, Absent(looks), key="thread")
    system.add(reconnect, Steady(reconnects), key="run")
    system.add(opening, key="run")
    system.add(chore, key="run")
    system.add(goal_pause, key="run", broadcast=ChildExited)
    system.add(stop_ladder, key=THREAD, broadcast=Insist | ChildExited)
    system.add(unloading, key=THREAD, broadcast=ChildExited)
    system.add(observer, key=THREAD, broadcast=OfSubagent | ChildExited)
    system.add(subagent, key=THREAD, broadcast=ChildExited)
    system.add(lineage, key=THREAD, broadcast=ChildExited)
    system.add(run, key="run", broadcast=Close)
    system.add(outbox, key="thread")
    system.add(errand, key="run", broadcast=Close)
    system.add(child, key="child", broadcast=Leave)
    system.add(registry)
    return system
