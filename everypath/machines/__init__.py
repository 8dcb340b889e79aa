"""The machines of the Codex client, and their wiring. Nothing here does I/O."""
