"""A report in each of `check`'s formats, with paths from where that format's reader stands."""

import json
from importlib.metadata import version

from ..engine.registry import installed_rules
from ..engine.report import Report
from ..source.project_root import working_folder
from ..source.worktree import top_of
from .annotations import annotations
from .json_report import report_data
from .sarif import sarif_log


def for_terminal(report: Report) -> Report:
    """Paths that an editor can open from here, unless the project is somewhere else altogether."""
    here = working_folder()
    if report.root.is_relative_to(here) or here.is_relative_to(report.root):
        return report.relative_to(here)
    return report


def json_text(data: object) -> str:
    # CI obeys `##[name]` even within a string.
    return json.dumps(data, indent=2).replace("##", "#\\u0023")


def as_json(report: Report) -> str:
    return json_text(report_data(report))


def as_sarif(report: Report) -> str:
    return json_text(sarif_log(_for_host(report), installed_rules(), version("fixit-pickle")))


def as_github(report: Report) -> str:
    return "\n".join(annotations(_for_host(report)))


def _for_host(report: Report) -> Report:
    """A code host finds a file by its path in the repository."""
    return report.relative_to(top_of(report.root) or report.root)


FOR_PROGRAMS = {"json": as_json, "sarif": as_sarif, "github": as_github}
