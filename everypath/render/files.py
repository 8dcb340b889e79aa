"""Diagrams as files: their names, their contents and whether they are up to date."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path, PurePosixPath

from everypath.render import images, sequence, sequence_mermaid, sequence_svg, stamps
from everypath.render.dot_source import to_dot
from everypath.render.images import DrawingError
from everypath.render.mermaid_source import to_mermaid
from everypath.render.origins import BY_FUNCTION, Origins, can_be_found
from everypath.render.palette import STYLE
from everypath.render.picture import Picture, statechart
from everypath.render.stamps import Stamp
from everypath.render.system_map import system_map
from everypath.runtime.machine import Machine
from everypath.runtime.system import System

SUFFIXES = {"svg": ".svg", "png": ".png", "dot": ".dot", "mermaid": ".mmd"}
_SEQUENCE = ".sequence"
_LONGEST_STEM = 60
_WINDOWS_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)


class Diagram:
    def __init__(self, path: Path, origin: str, source: str | images.Graph) -> None:
        """`source` is the file's text, or the graph that an image is laid out from."""
        self.path, self._source = path, source
        self.private = path.stem.endswith(_SEQUENCE)
        """It shows the values of a run, which may hold what users have typed."""
        text = source if isinstance(source, str) else source.source + STYLE
        self._stamp = Stamp(origin, stamps.digest(text.encode()))

    def is_current(self) -> bool:
        return self.path.is_file() and stamps.read(self.path) == self._stamp

    def render(self) -> bytes:
        if self.path.exists() and self.path.stat().st_size and not stamps.was_generated(self.path):
            raise DrawingError(f"{self.path} was not made by `everypath draw`; move it, or choose another --out")
        if isinstance(self._source, str):
            body = self._source.encode()
        else:
            body = images.png(self._source) if self.path.suffix == ".png" else images.svg(self._source).encode()
        return stamps.seal(self.path, body, self._stamp)


def picture(subject: Machine | System) -> Picture:
    return statechart(subject) if isinstance(subject, Machine) else system_map(subject)


def diagrams(subjects: Iterable[Machine | System], folder: Path, formats: Collection[str]) -> list[Diagram]:
    """A file for each subject in each format. Those with the same name and picture share theirs."""
    drawn: dict[str, tuple[Machine | System, Picture]] = {}
    for subject in subjects:
        chart = picture(subject)
        # Many file systems ignore case.
        first, first_chart = drawn.setdefault(_stem(subject).casefold(), (subject, chart))
        if first_chart != chart:
            raise DrawingError(
                f"{subject.where}: {subject.name!r} differs from {first.name!r} at {first.where}, "
                f"but both would be drawn as {_stem(subject)!r}; rename one"
            )
    origins, files = Origins(), []
    for subject, chart in drawn.values():
        graph = to_dot(chart)
        texts = {"dot": graph.source, "mermaid": to_mermaid(chart)}
        for format in formats:
            path = folder / (_stem(subject) + SUFFIXES[format])
            files.append(Diagram(path, origins.of(subject), texts.get(format, graph)))
    return files


def sequence_charts(run: sequence.Run, name: str, folder: Path, formats: Collection[str]) -> list[Diagram]:
    """Such a file has no origin, so it is never left over."""
    drawers = {"svg": sequence_svg.to_svg, "mermaid": sequence_mermaid.to_mermaid}
    if unknown := [format for format in formats if format not in drawers]:
        raise DrawingError(f"a sequence chart is drawn as svg or mermaid, not {unknown[0]}")
    chart = sequence.chart(run)
    return [Diagram(folder / f"{_safe(name)}{_SEQUENCE}{SUFFIXES[f]}", "", drawers[f](chart)) for f in formats]


def leftovers(folder: Path, subjects: Iterable[Machine | System], whole: Collection[str], project: bool) -> list[Path]:
    """The files in `folder` that we drew, that nobody has changed, and whose subject no longer exists.

    `subjects` has everything that the modules in `whole` make, and with `project` everything that there is.
    """
    origins, stems = Origins(), set(map(_stem, subjects))

    def is_gone(stem: str, origin: str) -> bool:
        module = origin.removesuffix(BY_FUNCTION)
        if not module:
            return False
        if (held := origins.held_by(module)) is None:
            package = PurePosixPath(module).parent
            return not can_be_found(module) and (project or (bool(package.name) and can_be_found(str(package))))
        return stem not in map(_stem, held) and (module == origin or module in whole or project)

    ours = (path for path in sorted(folder.glob("*")) if path.suffix in SUFFIXES.values() and path.is_file())
    stamped = ((path, stamps.read(path)) for path in ours if path.stem not in stems and not path.is_symlink())
    return [path for path, stamp in stamped if stamp and is_gone(path.stem, stamp.origin)]


def _safe(name: str) -> str:
    stem = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:_LONGEST_STEM]
    return _WINDOWS_DEVICE.sub(r"\1_", stem) or "machine"


def _stem(subject: Machine | System) -> str:
    return _safe(subject.name) + (".map" if isinstance(subject, System) else "")
