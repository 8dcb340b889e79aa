"""The world around the bundled machines, and what must hold in it."""

BUNDLED = {
    "owner-lease": "everypath.specs.owner_lease:owner_lease",
    "approval": "everypath.specs.approval:approval",
    "turn-reader": "everypath.specs.turn_reader:turn_reader",
    "goal-chain": "everypath.specs.goal_chain:goal_chain",
    "stop-ladder": "everypath.specs.stop_ladder:stop_ladder",
    "reconnect": "everypath.specs.reconnect:reconnect",
    "agent-lock": "everypath.specs.agent_lock:agent_lock",
    "client": "everypath.specs.client:client",
}
"""Each bundled spec's name, and the function that makes it."""

QUICK = {"quick": "everypath.specs.quick:quick"}
"""The same at small bounds."""
