"""What Codex sent to a scripted model."""

from dataclasses import dataclass, field
from typing import Any

# Codex puts these in the user's mouth.
_CONTEXT_OPENINGS = (
    "<environment_context>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<codex_internal_context",
    "# AGENTS.md instructions",
)


@dataclass(frozen=True)
class ModelRequest:
    """One request to the model. It holds the whole conversation of `thread` so far, not only what is new."""

    thread: str | None
    body: dict[str, Any] = field(repr=False)

    @property
    def user_texts(self) -> list[str]:
        """What the user has said, oldest first, without the context that Codex adds."""
        messages = (item for item in self.body["input"] if item.get("role") == "user")
        texts = (text for message in messages for text in _texts(message["content"]))
        return [text for text in texts if not text.startswith(_CONTEXT_OPENINGS)]

    @property
    def tool_outputs(self) -> list[str]:
        """What each tool call has returned, oldest first."""
        outputs = (item for item in self.body["input"] if item.get("type", "").endswith("_call_output"))
        return ["\n".join(_texts(item["output"])) for item in outputs]


def _texts(content: str | list[dict[str, Any]]) -> list[str]:
    return [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]
