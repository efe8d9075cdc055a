"""`apply --interactive`: show each rewrite, and ask."""

import re
import sys
from collections.abc import Iterator

import typer

from ..engine.commit import Commit
from ..errors import Refusal, printable
from ..source.decoding import decode
from .patch import unified_diff

_QUESTION = "Take this rewrite? [y]es, [n]o, [a]ll, [q]uit: "
_ANSWERS = {
    "yes": "take it",
    "no": "leave it",
    "all": "take it and all later ones",
    "quit": "leave it and all later ones; those that you took are still written",
}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class Prompt:
    """Talks on stderr, since stdout may hold a patch."""

    def __init__(self) -> None:
        self._for_the_rest: bool | None = None

    def __call__(self, commit: Commit) -> bool:
        if self._for_the_rest is not None:
            return self._for_the_rest
        typer.echo("\n".join(_lines(commit)), err=True)
        answer = _ask()
        is_taken = answer in ("yes", "all")
        if answer in ("all", "quit"):
            self._for_the_rest = is_taken
        return is_taken


def _lines(commit: Commit) -> Iterator[str]:
    subject, *reasons, _trailer = commit.message.split("\n\n")
    yield f"\n{typer.style(commit.rule, fg='yellow')}: {typer.style(subject, bold=True)}\n"
    yield from (f"{reason}\n" for reason in reasons)
    for path in commit.after:
        old, new = (_as_utf8(files.get(path, b"")) for files in (commit.before, commit.after))
        yield typer.style(printable(path) + " (new file)" * (path in commit.added), bold=True)
        for line in unified_diff({path: old}, {path: new}).decode().split("\n")[3:-1]:
            yield typer.style(_shown(line), fg=_COLOURS.get(line[0]))
        yield ""


def _shown(text: str) -> str:
    """Source text must not be able to move the cursor, and so hide part of what is approved."""
    return re.sub(r"[^\t\n]+", lambda part: printable(part[0]), text)


def _as_utf8(data: bytes) -> bytes:
    text = decode(data)[0].replace("\r\n", "\n").replace("\r", "\n")
    return text.encode(errors="replace")


def _ask() -> str:
    while True:
        typer.echo(typer.style(_QUESTION, fg="blue", bold=True), nl=False, err=True)
        typed = sys.stdin.readline() if sys.stdin else ""
        if not typed:
            typer.echo(err=True)
            raise Refusal("the input ended before an answer; nothing was changed")
        for answer in _ANSWERS:
            if typed.strip().lower() in (answer, answer[0]):
                return answer
        for answer, meaning in _ANSWERS.items():
            typer.echo(f"  {answer[0]}: {meaning}", err=True)
