"""The text of a pull request. Whatever comes from the repository is shown, never interpreted."""

import hashlib
import re
from collections.abc import Iterable, Iterator

from ..errors import printable
from .entry import Entry, Finding, place

TITLE = "Make the code run under the spawn and forkserver start methods"
_INTRODUCTION = (
    "Worker processes start without `fork` on Windows, on macOS and, from Python 3.14, on Linux. "
    "They import the script again and unpickle what they are given. These commits change code "
    "that fails that way, or hard-codes the number of workers, and add no dependency.\n\n"
    "They were written by fixit-pickle, which reads the code and does not run it. "
    "Try the branch before you merge it."
)
_FOOTER = (
    "To decline, close this pull request: it will not be opened again. "
    "A commit that you add to the branch is never overwritten."
)
# GitHub takes 65,536 characters; three sections share them.
_SECTION_LIMITS = (36_000, 22_000, 4_000)
_MARK = re.compile(r"(.*)\n\n<!-- fixit-pickle (\w+) -->", re.DOTALL)
# Words that Markdown leaves alone, and that GitHub turns into no link, mention or emoji.
_PLAIN_WORD = re.compile(r"""[("']*(?!www\.|GH-)[^\W_]+(?:[-'./,][^\W_]+)*[)"'.,:;?!]*""", re.I)
_PUNCTUATION = re.compile(r"""[()"'.,:;?!]+""")


def body_for(entry: Entry) -> str:
    rewrites = [
        "\n".join(
            [
                f"- {_code(rewrite['rule'])} in {', '.join(map(_code, rewrite['paths']))}: "
                + _prose(" ".join(rewrite["descriptions"])),
                *(f"  - {_finding(finding)}" for finding in rewrite["findings"]),
            ]
        )
        for rewrite in entry.rewrites
    ]
    left = [f"- [ ] {_finding(each)} {_prose(each.get('advice') or '')}" for each in entry.left]
    skipped = [f"- {_code(each['path'])}: {_prose(each['reason'])}" for each in entry.skipped]
    titled = {"Rewrites": rewrites, "Left for a person": left, "Not analysed": skipped}
    sections = [
        f"### {title}\n\n" + "\n".join(_fitting(items, limit))
        for (title, items), limit in zip(titled.items(), _SECTION_LIMITS, strict=True)
        if items
    ]
    text = "\n\n".join([_INTRODUCTION, *sections, _FOOTER])
    return f"{text}\n\n<!-- fixit-pickle {_digest(text)} -->"


def is_outdated(current: str, wanted: str) -> bool:
    """False once a person has edited the text, if only to tick a box."""
    current = current.replace("\r\n", "\n").strip()
    match = _MARK.fullmatch(current)
    return current != wanted and match is not None and match[2] == _digest(match[1])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _fitting(items: Iterable[str], limit: int) -> Iterator[str]:
    for line in (line.rstrip() for item in items for line in item.split("\n")):
        limit -= len(line) + 1
        if limit < 0:
            yield "- And more than fits here: see the commits, and `fixit-pickle check`."
            return
        yield line


def _finding(finding: Finding) -> str:
    return f"{_code(place(finding))}: {_prose(finding['message'])}"


def _prose(text: str) -> str:
    """Keeps a message's own code spans, and makes one of every word that could mean something."""
    parts = []
    for code, word, space in re.findall(r"`([^`]+)`|([^\s`]+|`)|(\s+)", text):
        if space:
            parts.append(" ")
        elif word and (_PLAIN_WORD.fullmatch(word) or _PUNCTUATION.fullmatch(word)):
            parts.append(word)
        else:
            # Two spans that touch would read as one longer fence.
            gap = " " if parts and parts[-1].endswith("`") else ""
            stem = word.rstrip(".,:;")
            parts.append(gap + _code(code or stem) + word[len(stem) :])
    return "".join(parts)


def _code(text: str) -> str:
    text = printable(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"
