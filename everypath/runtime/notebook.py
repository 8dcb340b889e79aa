"""The hook by which a notebook asks for a picture."""

from importlib import import_module


class Pictured:
    __slots__ = ()

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        # Only a notebook calls this, so a program that runs machines never loads the renderer.
        bundle: dict[str, str] = import_module("everypath.render.notebook").bundle(self)
        return bundle
