"""What lets code scanning know a finding again after its line has moved.

It is the hash that GitHub's upload-sarif action computes, which warns of any other.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, reduce

from ..engine.report import Report

_WINDOW = 100
_END_OF_FILE = "\uffff"


def fingerprints(report: Report) -> Iterator[str]:
    """One for each finding, and no two alike for one rule in one file."""
    in_file = cache(lambda path: _windows((report.root / path).read_text("utf-8", "replace")))
    seen = Counter[tuple[str, ...]]()
    for finding in report.findings:
        place = finding.place
        # The lines of a notebook's file are JSON, and change with its outputs.
        windows = _windows(place.source) if place.cell else in_file(place.path)[: place.line]
        line = f"{_hash(windows[-1]):x}:{windows.count(windows[-1])}"
        seen[key := (finding.rule, place.path, line)] += 1
        yield line if seen[key] == 1 else f"{line}.{seen[key]}"


def _windows(text: str) -> list[str]:
    """For each line, the text from its start on, without spaces and tabs."""
    text = re.sub(r"[ \t]", "", text) + _END_OF_FILE
    starts = (found.start() for found in re.finditer("(?m)^", text))
    return [text[start : start + _WINDOW] for start in starts]


def _hash(window: str) -> int:
    # JavaScript counts in UTF-16.
    units = memoryview(window.ljust(_WINDOW, "\0").encode("utf-16", "surrogatepass")).cast("H")
    return reduce(lambda total, unit: total * 37 + unit, units[1 : _WINDOW + 1], 0) % 2**64
