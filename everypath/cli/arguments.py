"""The types of the numbers that commands take."""

import argparse
import math
import re
from collections.abc import Callable


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"must be more than 0, not {text!r}")
        return value

    return number


def size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([KMGT])i?)?B?", text, re.IGNORECASE)
    size = match and int(float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper()))
    if not size or size < 2**20:
        raise argparse.ArgumentTypeError(f"must be a size of 1M or more, such as 500M or 4G, not {text!r}")
    return size
