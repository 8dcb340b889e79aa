"""Files that may hold what users have typed, so that only their owner can read them."""

import os
import tempfile
from pathlib import Path

type StrPath = str | os.PathLike[str]


class Log:
    """A new file. Each write reaches the system at once, so a crash loses nothing."""

    def __init__(self, path: StrPath) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)

    def write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self._descriptor, data) :]

    def close(self) -> None:
        os.close(self._descriptor)


def replace_file(path: StrPath, data: bytes) -> None:
    """Whatever happens, the file holds either all that it did or all of `data`."""
    path = Path(path).resolve()
    if path.exists() and not path.is_file():
        raise OSError(f"{path} is not a regular file")
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".everypath-")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
