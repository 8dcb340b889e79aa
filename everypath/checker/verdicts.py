"""From what a search found to what may be claimed."""

from collections.abc import Collection, Iterator, Sequence

from everypath.checker.findings import NO_DEADLOCK, NO_FAILURE, NO_TIMELOCK, Findings
from everypath.checker.model import Model
from everypath.checker.result import PropertyResult, Result, RuleLine
from everypath.checker.search import PlainSearch, Search
from everypath.checker.spec import Property, Spec
lazy from everypath.checker import native

_MANY = 200_000


def judge(spec: Spec, findings: Findings, exhaustive: bool, undecided: Collection[str] = ()) -> list[PropertyResult]:
    """A verdict for each name. Short of seeing every state, only a `sometimes` that was seen can pass."""
    named: dict[str, list[Property]] = {}
    for declared in spec.properties:
        named.setdefault(declared.name, []).append(declared)
    for name in (NO_DEADLOCK, NO_FAILURE, *([NO_TIMELOCK] if spec.timed else [])):
        named.setdefault(name, [])
    results = []
    for name, group in named.items():
        rules = tuple(dict.fromkeys(rule for declared in group for rule in declared.rules))
        unseen = [d for d in group if d.kind == "sometimes" and id(d) not in findings.witnessed]
        only_sometimes = bool(group) and all(declared.kind == "sometimes" for declared in group)
        if name in findings.failures:
            results.append(PropertyResult(name, rules, "fail"))
        elif unseen and exhaustive:
            results.append(PropertyResult(name, rules, "fail", f"the test at {unseen[0].where} is never true"))
        elif (exhaustive and name not in undecided) or (only_sometimes and not unseen):
            results.append(PropertyResult(name, rules, "pass", findings.notes.get(name, "")))
        else:
            results.append(PropertyResult(name, rules, "incomplete"))
    return results


def vacuous(spec: Spec, findings: Findings) -> Iterator[str]:
    for declared in spec.properties:
        if declared.trigger and id(declared) not in findings.witnessed:
            yield f'"{declared.name}" at {declared.where} holds only because its trigger never happens'


def skipped_asserts() -> Iterator[str]:
    if not __debug__:
        yield "Python runs with -O, so no `assert` in a handler or a test was checked"


def slowness(search: Search) -> Iterator[str]:
    """Python runs once for each local state and message, and for each combination that a property reads."""
    if len(search) > _MANY and isinstance(search, PlainSearch) and native.problem:
        yield f"the search ran in plain Python, which is slow: {native.problem}"
    often = max(_MANY, len(search) // 4)
    for index, component in enumerate(search.model.components):
        calls = sum(len(port) for port in search.model.numbered_ports if port.component == index)
        if max(calls, len(component)) > often:
            yield (
                f"most of the time went to Python, because {component.name} has {len(component):,} local states; "
                "a search is fast when its state is spread over several parts"
            )


def coverage(model: Model) -> tuple[list[RuleLine], list[RuleLine], list[tuple[str, int]]]:
    """The rules that fired, the covered ones that did not, and the number of each component's local states."""
    spec = model.spec
    reached: list[set[int]] = [set() for _ in spec.parts] + [{0} for _ in spec.channels]
    traces = set()
    for port in model.ports.values():
        used = [step for steps in port.values() for step in steps if step.used]
        reached[port.component].update([step.after for step in used])
        traces.update([step.rules for step in used])
    fired = {rule for trace in traces for rule in trace}
    # Machines that one function makes have the same lines: a line has fired if it has in any of them.
    lines: dict[RuleLine, bool] = {}
    for machine in spec.machines:
        for rule in machine.rules:
            if rule.kind in ("on", "after", "may"):
                line = RuleLine(machine.name, rule.name, rule.kind, rule.where)
                lines[line] = lines.get(line, False) or id(rule) in fired
    counts = [(component.name, len(locals_)) for component, locals_ in zip(model.components, reached, strict=True)]
    covered = {machine.name for machine in spec.covered}
    unfired = [line for line, has_fired in lines.items() if not has_fired and line.machine in covered]
    return [line for line, has_fired in lines.items() if has_fired], unfired, counts


def unfired_in_all(results: Sequence[Result]) -> list[RuleLine]:
    """The rules that some spec covers, and that fired in none."""
    fired = {line for result in results for line in result.fired}
    return list(dict.fromkeys(rule for result in results for rule in result.unfired if rule not in fired))
