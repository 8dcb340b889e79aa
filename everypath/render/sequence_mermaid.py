"""A sequence chart as Mermaid."""

from collections.abc import Iterable

from everypath.render.mermaid_source import plain
from everypath.render.sequence import Chart, Heading, Message, Note


def to_mermaid(chart: Chart) -> str:
    lines = [f"participant p{lane} as {plain(name)}" for lane, name in enumerate(chart.lanes)]
    lines += (_row(row, len(chart.lanes) - 1) for row in chart.rows)
    return "sequenceDiagram\n" + "".join(f"  {line}\n" for line in lines)


def _row(row: Heading | Message | Note, last: int) -> str:
    if isinstance(row, Heading):
        return f"Note over p0{f',p{last}' if last else ''}: {_text(row.lines)}"
    if isinstance(row, Note):
        return f"Note over p{row.lane}: {_text(row.change + row.sends)}"
    return f"p{row.sender}{'-->>' if row.late else '->>'}p{row.receiver}: {_text(row.lines)}"


def _text(lines: Iterable[str]) -> str:
    return "<br/>".join(map(plain, lines))
