"""The untimed checker beside tuned SPIN. It needs `spin` and `gcc`.

    python benchmarks/checker.py                  # every section; ten minutes or more
    python benchmarks/checker.py large liveness   # only these

Each figure is the CPU time of whole processes, start-up included, and the best of `--repeat` runs.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
EXAMPLES = {"twopc": "two_phase_commit", "phil": "philosophers", "rpc": "client_server", "pipe": "pipeline"}
TUNED = "-O3 -march=native -w -DNOBOUNDCHECK -DMURMUR"
SAFETY = "-DSAFETY -DNOFAIR -DNOCOMP"
# For each size, pan's flags: a hash table and a stack that are large enough, and no larger.
SIZES = {
    "twopc": {3: "-w16", 5: "-w16", 6: "-w18", 7: "-w20 -m1000", 8: "-w23 -m1000", 9: "-w25 -m1000"},
    "phil": {6: "-w16", 8: "-w16", 10: "-w18 -m60000", 12: "-w21 -m600000", 14: "-w24 -m4300000"},
    "rpc": {1: "-w16", 2: "-w16 -m100000", 3: "-w24 -m1700000"},
}
repeat = 1


class Run(NamedTuple):
    seconds: float
    memory: int
    output: str


class Measured(NamedTuple):
    states: int
    seconds: float
    memory: int
    compiling: float = 0


def run_once(command: Sequence[object], folder: str | None = None, **environment: str) -> Run:
    arguments = list(map(str, command))
    with subprocess.Popen(arguments, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed:\n{output}")
    return Run(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), output)


def run(command: Sequence[object], folder: str | None = None, **environment: str) -> Run:
    return min(run_once(command, folder, **environment) for _ in range(repeat))


def check(target: object, *options: str) -> Measured:
    done = run([sys.executable, "-m", "everypath", "check", target, "--json", *options])
    return Measured(json.loads(done.output)["states"], done.seconds, done.memory)


def ours(model: str, n: int, *options: str) -> Measured:
    return check(HERE.parent / "examples" / f"{EXAMPLES[model]}.py", f"--set=n={n}", *options)


def spin(model: str, defines: str, flags: str, options: str) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        generate = run_once(["spin", *defines.split(), "-a", HERE / "promela" / f"{model}.pml"], folder)
        build = run_once(["gcc", *f"{TUNED} {flags}".split(), "-o", "pan", "pan.c"], folder)
        done = run(["./pan", *options.split()], folder, GLIBC_TUNABLES="glibc.malloc.hugetlb=1")
    stored = re.search(r"(\d+) states, stored", done.output)
    if not stored or "errors: 0" not in done.output or "depth too small" in done.output:
        sys.exit(f"pan did not finish:\n{done.output}")
    return Measured(int(stored[1]), done.seconds, done.memory, generate.seconds + build.seconds)


def both(model: str, n: int) -> tuple[Measured, Measured]:
    breadth_first = " -DBFS" if (model, n) == ("phil", 14) else ""
    theirs = spin(model, f"-DN={n}", f"{SAFETY} -DNOREDUCE{breadth_first}", SIZES[model][n])
    mine = ours(model, n, "--no-reduce")
    if mine.states != theirs.states:
        sys.exit(f"{model} {n}: {mine.states} states, but SPIN has {theirs.states}")
    return mine, theirs


def row(*cells: object) -> None:
    texts = (f"{c:,}" if isinstance(c, int) else f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def table(*titles: str) -> None:
    row(*titles)
    row("---", *["--:"] * (len(titles) - 1))


def large() -> None:
    """The same states, without SPIN's compile step."""
    table("model", "states", "everypath, s", "SPIN, s", "times as fast", "bytes a state", "SPIN's")
    idle, ratios = ours("twopc", 5, "--no-reduce").memory, []
    for model, sizes in SIZES.items():
        mine, theirs = both(model, max(sizes))
        ratios.append(theirs.seconds / mine.seconds)
        bytes_ = (mine.memory - idle) // mine.states, theirs.memory // mine.states
        row(f"{model} {max(sizes)}", mine.states, mine.seconds, theirs.seconds, ratios[-1], *bytes_)
    print(f"\nGeometric mean: {geometric_mean(ratios):.2f}")


def sizes() -> None:
    """End to end, with SPIN's compile step."""
    table("model", "states", "`--no-reduce`, s", "by default, s", "SPIN, s")
    for model, flags in SIZES.items():
        for n in flags:
            mine, theirs = both(model, n)
            row(f"{model} {n}", mine.states, mine.seconds, ours(model, n).seconds, theirs.seconds + theirs.compiling)


def huge() -> None:
    """Past 100 million states."""
    table("model", "states", "everypath, s", "bytes a state")
    mine = ours("phil", 17, "--no-reduce")
    row("phil 17", mine.states, mine.seconds, mine.memory // mine.states)


def liveness() -> None:
    """A leads-to that holds only under weak fairness."""
    table("model", "everypath, s", "`pan -a -f`, s", "times as fast")
    theirs = spin("phil", "-DN=13 -DPROCS -DLIVE=3", "-DNOREDUCE -DNFAIR=5", "-a -f -w24 -m3000000")
    mine = ours("phil", 13, "--set=live=true")
    row("phil 13", mine.seconds, theirs.seconds, theirs.seconds / mine.seconds)


def reductions() -> None:
    """With each tool's own reductions. SPIN has none for symmetry."""
    table("model", "states", "everypath, s", "SPIN's states", "SPIN with its compile step, s")
    theirs = spin("pipe", "-DN=8", SAFETY, "-w16")
    row("pipe 8", *ours("pipe", 8)[:2], theirs.states, theirs.seconds + theirs.compiling)
    for model, n in (("rpc", 3), ("twopc", 9), ("twopc", 12)):
        row(f"{model} {n}", *ours(model, n)[:2], "", "")


def bad_cases() -> None:
    """Where tables save nothing, beside a bare search over the same machine."""
    table("model", "states", "everypath, s", "bare Python, s", "times as slow")
    for name in ("one_component", "chain"):
        mine, bare = check(f"{HERE / 'bad_cases.py'}:{name}"), run([sys.executable, HERE / "bad_cases.py", name])
        if mine.states != int(bare.output):
            sys.exit(f"{name}: {mine.states} states, but the bare search has {bare.output}")
        row(name.replace("_", " "), mine.states, mine.seconds, bare.seconds, mine.seconds / bare.seconds)


def main() -> None:
    global repeat
    sections: dict[str, Callable[[], None]] = {
        section.__name__: section for section in (large, sizes, huge, liveness, reductions, bad_cases)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.sections) - sections.keys():
        parser.error(f"no section {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as bytecode:
        # As after an install and one run: the bytecode and the kernels are cached.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=bytecode)
        ours("twopc", 7, "--no-reduce")
        repeat = args.repeat
        for name in args.sections or sections:
            print(f"\n## {name}: {sections[name].__doc__}\n")
            sections[name]()


if __name__ == "__main__":
    main()
