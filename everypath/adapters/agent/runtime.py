"""The agent runtime: its settings, and the call that starts a run."""

from collections import Counter
from threading import Event

from everypath.adapters.agent.errors import positive_seconds
from everypath.adapters.agent.protocols import Core, Provider
from everypath.adapters.agent.run import INSPECT, AgentResult, Run
from everypath.machines.agent_core import EXPIRY
from everypath.machines.agent_lock import HEARTBEAT


class AgentRuntime:
    """Drives a provider against a core, and holds the core's lock only while one command runs.

    `agent` is the name on its locks. The heartbeat comes, by default, three times in the core's expiry.
    """

    def __init__(
        self,
        provider: Provider,
        core: Core,
        *,
        agent: str = "agent",
        run_timeout_seconds: float | None = None,
        heartbeat_seconds: float | None = None,
    ) -> None:
        if not isinstance(agent, str):
            raise TypeError(f"agent must be a name, not {agent!r}")
        if run_timeout_seconds is not None:
            positive_seconds("run_timeout_seconds", run_timeout_seconds)
        expiry = positive_seconds("lock_expiry_seconds", core.lock_expiry_seconds)
        if heartbeat_seconds is None:
            heartbeat_seconds = expiry / EXPIRY.seconds * HEARTBEAT.seconds
        elif positive_seconds("heartbeat_seconds", heartbeat_seconds) >= expiry:
            raise ValueError(
                f"heartbeat_seconds={heartbeat_seconds} must be below the core's lock_expiry_seconds={expiry}"
            )
        [(name, uses)] = Counter(tool.name for tool in (INSPECT, *core.views, *core.commands)).most_common(1)
        if uses > 1:
            raise ValueError(f"two tools have the name {name!r}; {INSPECT.name!r} is the runtime's own")
        self._provider, self._core, self._agent = provider, core, agent
        self._timeout, self._heartbeat = run_timeout_seconds, heartbeat_seconds

    def run(self, prompt: str, *, cancel_event: Event | None = None) -> AgentResult:
        """Let the provider work until it returns. Runs share nothing but the core, so several may go on at once.

        An exception of the provider or the core is raised as it is, once the lock has been stopped.
        """
        return Run(
            self._provider,
            self._core,
            self._agent,
            prompt,
            timeout=self._timeout,
            heartbeat=self._heartbeat,
            cancel=cancel_event,
        ).finish()
