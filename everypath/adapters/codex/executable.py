"""Find the Codex executable."""

import os
import shutil
from pathlib import Path

from everypath.adapters.codex.errors import CodexNotFound
from everypath.runtime.extras import install_command


def find_codex(executable: str | os.PathLike[str] | None = None) -> Path:
    """The absolute path of the given file or command; by default of the `codex` on PATH, else of the bundled one.

    As in a shell, a string with no slash is a command to look up on PATH.
    """
    if executable is None:
        return _checked(shutil.which("codex") or _bundled())
    if isinstance(executable, str) and os.sep not in executable:
        return _checked(_on_path(executable))
    return _checked(os.path.expanduser(executable))


def _on_path(command: str) -> str:
    # The second look finds a file that is there but cannot run, so that the error can say so.
    if found := shutil.which(command) or shutil.which(command, os.F_OK):
        return found
    hint = f" (for the one in this folder, write {'./' + command!r})" if os.path.isfile(command) else ""
    raise CodexNotFound(f"Codex executable {command!r} was not found on PATH{hint}")


def _bundled() -> str:
    try:
        from codex_cli_bin import bundled_codex_path

        return str(bundled_codex_path())
    except ImportError:
        raise CodexNotFound(
            f"Codex was not found on PATH. Install it, or get the bundled one: {install_command('codex')}"
        ) from None
    except FileNotFoundError as error:
        raise CodexNotFound(f"{error}: {install_command('codex', again=True)}") from None


def _checked(path: str) -> Path:
    if not os.path.exists(path):
        raise CodexNotFound(f"Codex executable {path!r} does not exist")
    if os.path.isdir(path):
        raise CodexNotFound(f"Codex executable {path!r} is a directory")
    if not os.access(path, os.X_OK):
        raise CodexNotFound(f"Codex executable {path!r} is not executable")
    return Path(path).absolute()
