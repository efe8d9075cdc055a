"""index.html, from the template beside this file."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files

from ...errors import counted, printable
from ..entry import Entry, place
from .totals import PUSH_WORDS, STATUS_WORDS, Totals

GENERATOR = '<meta name="generator" content="fixit-pickle">'
# Characters of diff on the whole page, and the least and most for one repository.
_DIFF_BUDGET, _MIN_DIFF, _MAX_DIFF = 30_000_000, 3_000, 500_000


def _as_text(value: object) -> object:
    """Shows control characters. Markup, a subclass of str, stays as it is."""
    return printable(value) if type(value) is str else value


def page(totals: Totals, entries: Iterable[Entry]) -> Iterator[str]:
    from jinja2 import Environment, StrictUndefined

    template, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_as_text,
    )
    environment.filters.update(
        counted=counted,
        place=place,
        grouped="{:,}".format,
        split_at_code=re.compile(r"`([^`]+)`").split,
    )
    share = _DIFF_BUDGET // max(totals.statuses["changed"], 1)
    return environment.from_string(template).generate(
        totals=totals,
        entries=entries,
        diff_limit=min(max(share, _MIN_DIFF), _MAX_DIFF),
        status_words=STATUS_WORDS,
        push_words=PUSH_WORDS,
        generator=GENERATOR,
        style=style,
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
