"""Fills the last column of the rule tables in docs/machines/ with the properties and tests that name each rule.

python tools/rule_tables.py [--check]
"""

import re
import sys
from collections import defaultdict
from pathlib import Path
from pkgutil import resolve_name

from everypath.specs import BUNDLED

ROOT = Path(__file__).parent.parent
ROW = re.compile(r"^(\| ([A-Z]\d+) \| .* \|)[^|]*\|$", re.MULTILINE)
LAST = {"O": 7, "S": 5, "A": 18, "R": 12, "G": 9, "L": 7, "C": 10, "T": 4, "K": 14}


def proofs() -> dict[str, dict[str, None]]:
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for target in BUNDLED.values():
        for spec in resolve_name(target)():
            for declared in spec.properties:
                for rule in declared.rules:
                    found[rule][f"*{declared.name}*"] = None
    for path in sorted(ROOT.glob("tests/**/test_*.py")):
        for ids in re.findall(r"def test_((?:[a-z]\d+_)+)", path.read_text(encoding="utf-8")):
            for rule in ids.upper().split("_")[:-1]:
                found[rule][f"[{path.stem}](../../{path.relative_to(ROOT).as_posix()})"] = None
    return found


def main() -> int:
    found, rules = proofs(), [f"{letter}{number + 1}" for letter, last in LAST.items() for number in range(last)]
    problems = [f"no property or test names {rule}" for rule in rules if not found[rule]]
    stated = []
    for page in sorted(ROOT.glob("docs/machines/*.md")):
        old = page.read_text(encoding="utf-8")
        stated += [rule for _, rule in ROW.findall(old)]
        new = ROW.sub(lambda row: f"{row[1]} {'; '.join(found[row[2]])} |", old)
        if new != old and "--check" in sys.argv:
            problems.append(f"{page.relative_to(ROOT)} is stale; run `make docs`")
        elif new != old:
            page.write_text(new, encoding="utf-8")
    problems += [f"{rule} is stated {stated.count(rule)} times" for rule in rules if stated.count(rule) != 1]
    for problem in problems:
        print(problem, file=sys.stderr)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
