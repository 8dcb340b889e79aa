"""The settings under [tool.everypath] in pyproject.toml."""

from pathlib import Path
lazy import tomllib

import msgspec

from everypath.checker.values import printable
from everypath.cli.exits import UsageError


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    """A misspelt name is refused, or CI would pass without checking what it lists."""

    targets: list[str] = []
    markdown: list[str] = []


def settings() -> Settings:
    path = Path("pyproject.toml")
    if not path.is_file():
        return Settings()
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool", {}).get("everypath", {})
        return msgspec.convert(table, Settings)
    except (OSError, ValueError, AttributeError) as error:
        raise UsageError(printable(f"pyproject.toml: cannot read [tool.everypath]: {error}")) from None
