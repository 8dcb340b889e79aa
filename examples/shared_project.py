"""Codex and a person change one task list, from two processes.

python examples/shared_project.py                             real Codex and a scripted model: needs no key
python examples/shared_project.py tasks.db --ask "PROMPT"     your own Codex set-up
python examples/shared_project.py tasks.db --add "TITLE"      the person, at any time, from another terminal
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from everypath import EverypathError
from everypath.adapters.agent import AgentRuntime, Refusal, SqliteCore
from everypath.adapters.agent.codex import CodexProvider
from everypath.adapters.codex import Codex, DynamicToolCall, Event, ItemCompleted
from everypath.testing import ScriptedModel, call, say


def add_task(document: dict[str, Any], title: str) -> None:
    """Add a task."""
    if title in document["tasks"]:
        raise Refusal(f"there is already a task {title!r}")
    document["tasks"][title] = "open"


def finish_task(document: dict[str, Any], title: str) -> None:
    """Mark a task as done."""
    if title not in document["tasks"]:
        raise Refusal(f"there is no task {title!r}")
    document["tasks"][title] = "done"


def open_project(path: Path) -> SqliteCore:
    return SqliteCore(path, [add_task, finish_task], initial={"tasks": {}})


def show(event: Event) -> None:
    if isinstance(event, ItemCompleted) and isinstance(item := event.item, DynamicToolCall):
        print(
            f"codex calls {item.tool} {item.arguments}", *(f"  {part['text']}" for part in item.content or ()), sep="\n"
        )


def ask(path: Path, prompt: str, env: dict[str, str] | None = None) -> None:
    with open_project(path) as project, Codex(env=env) as codex:
        provider = CodexProvider(codex, cwd=path.parent, on_event=show)
        result = AgentRuntime(provider, project, agent="codex", run_timeout_seconds=600).run(prompt)
        print(f"codex says {result.text!r}")
        for change in project.history():
            print(f"{change.revision}. {change.agent or 'a person'}: {change.command} {change.arguments}")


def rehearse(path: Path) -> None:
    inspect, invite = call("project_inspect"), call("project_add_task", {"title": "Send the invitations"})

    def invite_too_late(request: object) -> Any:
        print("while the model thinks, a person adds a task")
        subprocess.run([sys.executable, __file__, path, "--add", "Book the room"], check=True)
        return invite

    finish = call("project_finish_task", {"title": "Book the room"})
    with ScriptedModel(inspect, invite_too_late, inspect, invite, finish, say("Done.")) as model:
        ask(path, "The room is booked. We still have to send the invitations.", model.env)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", nargs="?", type=Path)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--ask", metavar="PROMPT")
    action.add_argument("--add", metavar="TITLE")
    options = parser.parse_args()
    if bool(options.project) != bool(options.ask or options.add):
        parser.error("give a project together with --ask or --add, or nothing")
    if options.ask:
        ask(options.project, options.ask)
    elif options.add:
        with open_project(options.project) as project:
            project.edit("add_task", {"title": options.add})
    else:
        with tempfile.TemporaryDirectory() as folder:
            rehearse(Path(folder, "tasks.db"))


if __name__ == "__main__":
    try:
        main()
    except EverypathError as error:
        sys.exit(str(error))
