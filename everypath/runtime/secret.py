"""Text that must not be stored."""


class Secret(str):
    """A password or token. It works as any string does, but no trace, snapshot or `repr` holds it."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "Secret(...)"
