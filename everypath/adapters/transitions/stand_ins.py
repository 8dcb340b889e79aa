"""What takes the place of the outside world while a model runs in a check."""

from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from everypath.adapters.transitions.objects import CaptureError

type Refuse = Callable[[str], NoReturn]
type Patch = tuple[Any, str, object]
"""A class or a dict, a name in it, and the value to put there."""

MAX_WAYS = 10_000
"""The most combinations of inputs for one call."""
_ABSENT = object()


class Ignored:
    """Takes any call or arithmetic and remembers none of it. It refuses to decide anything."""

    __slots__ = ("__name", "__refuse")
    __name: str
    __refuse: Refuse

    def __init__(self, name: str, refuse: Refuse) -> None:
        object.__setattr__(self, "_Ignored__name", name)
        object.__setattr__(self, "_Ignored__refuse", refuse)

    def __repr__(self) -> str:
        return f"<{self.__name}>"

    def __format__(self, spec: str) -> str:
        return repr(self)

    def __exit__(self, *error: object) -> None:
        return None

    def __call__(self, /, *args: object, **kwargs: object) -> Ignored:
        return self

    def __bool__(self, *args: object) -> NoReturn:
        self.__refuse(f"`{self.__name}` is ignored, but the machine depends on its value; name it in `inputs` instead")


_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]
for _name in ["getattr", "setattr", "delattr", "getitem", "setitem", "delitem", "enter", "neg", "abs", "round"]:
    setattr(Ignored, f"__{_name}__", Ignored.__call__)
for _name in [*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC)]:
    setattr(Ignored, f"__{_name}__", Ignored.__call__)
for _name in ["eq", "ne", "lt", "le", "gt", "ge", "hash", "len", "iter", "contains", "int", "float", "index"]:
    setattr(Ignored, f"__{_name}__", Ignored.__bool__)


class Supplied:
    """An attribute whose value comes from `get`, and that forgets what it is given."""

    def __init__(self, get: Callable[[], object]) -> None:
        self._get = get

    def __get__(self, instance: object, owner: object = None) -> object:
        return self._get()

    def __set__(self, instance: object, value: object) -> None:
        return None

    def __delete__(self, instance: object) -> None:
        return None


class Choices:
    """Lets code that asks for values be run once for every sequence of answers."""

    def __init__(self) -> None:
        self.made: list[tuple[str, object]] = []
        self._plan: list[list[int]] = []

    def each_way(self) -> Iterator[None]:
        self._plan = []
        for _ in range(MAX_WAYS):
            self.made = []
            yield
            while self._plan and self._plan[-1][0] + 1 == self._plan[-1][1]:
                self._plan.pop()
            if not self._plan:
                return
            self._plan[-1][0] += 1
        raise CaptureError(f"one call reads its `inputs` in more than {MAX_WAYS:,} ways")

    def pick(self, name: str, values: Sequence[object]) -> object:
        if len(self.made) == len(self._plan):
            self._plan.append([0, len(values)])
        self.made.append((name, values[self._plan[len(self.made)][0]]))
        return self.made[-1][1]

    def pick_once(self, name: str, values: Sequence[object]) -> object:
        known = [value for asked, value in self.made if asked == name]
        return known[0] if known else self.pick(name, values)


@contextmanager
def patched(patches: Sequence[Patch]) -> Iterator[None]:
    originals = []
    try:
        for home, name, value in patches:
            original = (vars(home) if isinstance(home, type) else home).get(name, _ABSENT)
            _put(home, name, value)
            originals.append((home, name, original))
        yield
    finally:
        for home, name, original in reversed(originals):
            _put(home, name, original)


def _put(home: type[Any] | MutableMapping[str, object], name: str, value: object) -> None:
    if not isinstance(home, type):
        if value is _ABSENT:
            del home[name]
        else:
            home[name] = value
    elif value is _ABSENT:
        delattr(home, name)
    else:
        setattr(home, name, value)
