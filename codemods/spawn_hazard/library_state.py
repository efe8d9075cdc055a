"""The settings and seeds that a script's spawned workers miss."""

import ast
from collections.abc import Iterator
from functools import partial

from fixit_pickle.analysis.flow.values import Step
from fixit_pickle.analysis.library.inheritance import Setting
from fixit_pickle.analysis.processes.prerequisites import Script, is_parent_only
from fixit_pickle.analysis.project import Project
from fixit_pickle.analysis.syntax.nodes import brief, top_statement
from fixit_pickle.engine.rule import Finding, Severity

from ..carrying.decide import Handover
from ..carrying.find import is_lost, lost_seed, settings_made
from .losses import Loss


def lost_settings(project: Project, scripts: list[Script]) -> Iterator[Loss]:
    for setting in settings_made(project) if scripts else ():
        if script := next((s for s in scripts if is_lost(setting, s, is_parent_only)), None):
            message = f"Only the parent sets `{setting.name}`, so spawned workers silently lack it."
            is_minor = setting.kind in (Setting.OF_RESOURCES, Setting.OF_LOGS)
            severity = Severity.ADVICE if is_minor else None
            starts = list(script.starts.values())[-1:]
            finding = Finding(setting.node, message, starts, severity=severity)
            yield Loss(finding, partial(_add_setting, setting.node))


def _add_setting(node: ast.Call | ast.Attribute, handover: Handover) -> None:
    handover.settings.append(node)


def lost_seeds(scripts: list[Script]) -> Iterator[Loss]:
    for script in scripts:
        if lost := lost_seed(script, is_parent_only, is_wary=False):
            fate = "each runs it again" if lost.is_repeated else "they start unseeded"
            message = (
                f"Spawned workers draw other numbers after `{brief(lost.seed)}` than forked "
                f"ones, as {fate}."
            )
            first, step = min(script.starts.items(), key=lambda item: script.position[item[0]])
            finding = Finding(lost.seed, message, [Step(lost.draw, "drawn in a worker"), step])
            yield Loss(finding, partial(Handover.add_random_state, above=top_statement(first)))
