"""The first search of each bundled spec."""

from everypath.checker.spec import Spec
from everypath.specs import agent_lock, approval, client, goal_chain, owner_lease, reconnect, stop_ladder, turn_reader
from everypath.specs.scenes import specs
from everypath.specs.world import Bounds


def quick() -> list[Spec]:
    firsts = [module.SCENES[0] for module in (owner_lease, approval, turn_reader, goal_chain, stop_ladder, reconnect)]
    return [*specs(firsts, Bounds(), ""), *agent_lock.agent_lock()[:1], *client.client("+".join(client.GROUPS[0]))]
