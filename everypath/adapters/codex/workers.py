"""Threads for handlers that block. Unlike an executor's, they are unlimited and do not keep the process alive."""

import threading
from collections.abc import Callable
from queue import SimpleQueue

_SPARE = 4


class Workers:
    def __init__(self) -> None:
        self._idle: list[SimpleQueue[Callable[[], None] | None]] = []
        self._lock = threading.Lock()
        self._closed = False

    def submit(self, work: Callable[[], None]) -> None:
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="everypath handler", daemon=True).start()
        inbox.put(work)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().put(None)

    def _serve(self, inbox: SimpleQueue[Callable[[], None] | None]) -> None:
        while work := inbox.get():
            work()
            del work
            with self._lock:
                if self._closed or len(self._idle) >= _SPARE:
                    return
                self._idle.append(inbox)
