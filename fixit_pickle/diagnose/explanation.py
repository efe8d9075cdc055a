"""What `explain` prints."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import typer

from ..errors import printable, quoted
from ..output.text import finding_text
from .matching import Match
from .reading import Reading

NOT_RECOGNISED = (
    "This text is not recognised as a pickling or start-method failure. Paste the whole output, "
    "from the first `Traceback` on, or run `fixit-pickle verify -- python YOUR_SCRIPT`."
)
NEXT_STEP = "To find the line, add `--repo PATH`, or run `fixit-pickle verify -- python ...`."
_WIDTH = 100
_MAX_OTHERS = 8


def cause_text(reading: Reading) -> str:
    symptom = reading.symptom
    what = "".join(filter(str.isprintable, symptom.what))
    paragraphs = [f"{what} {symptom.fault.why} {symptom.fault.advice}"]
    if reading.echoes:
        echoes = " and ".join(f'"{echo}"' for echo in reading.echoes)
        verb = "is only a consequence" if len(reading.echoes) == 1 else "are only consequences"
        paragraphs.append(f"{echoes} {verb} of this, in the other process.")
    return "\n\n".join(_wrapped(each) for each in paragraphs)


def match_text(match: Match, root: Path) -> str:
    return "\n".join(_match_lines(match, root))


def _match_lines(match: Match, root: Path) -> Iterator[str]:
    if not match.findings:
        yield printable(f"No finding in {root} fits this traceback.")
        yield from (f"  {printable(place)}" for place in match.places[:_MAX_OTHERS])
        yield "`fixit-pickle verify -- python ...` runs the program, and sees what `check` cannot."
        return
    best, *others = match.findings
    yield from (f"{printable(place)}\n" for place in match.places[:_MAX_OTHERS])
    yield finding_text(best).rstrip("\n")
    if best.fixable:
        command = printable(f"fixit-pickle apply {quoted(str(root))} --select {best.rule}")
        yield f"\n{typer.style('Fix it with:', bold=True)} {command}"
    if others:
        yield "\nThese would fail with the same message:"
        yield from (printable(f"  {each.place}: {each.message}") for each in others[:_MAX_OTHERS])
    if len(others) > _MAX_OTHERS:
        yield f"  and {len(others) - _MAX_OTHERS} more; `fixit-pickle check` lists them all."


def _wrapped(text: str) -> str:
    lines = textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(printable, lines))
