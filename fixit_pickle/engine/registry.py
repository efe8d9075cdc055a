"""Finding the installed rules, ours and an organisation's own alike."""

from functools import cache
from importlib.metadata import entry_points

from ..errors import Refusal, suggestion
from ..source.settings import Settings
from .rule import Rule

GROUP = "fixit_pickle.rules"


@cache
def installed_rules() -> tuple[Rule, ...]:
    rules = {}
    for entry in entry_points(group=GROUP):
        try:
            rule = entry.load()
        except Exception as error:
            raise Refusal(
                f"the rule {entry.name} ({entry.value}) fails to load: {error}"
            ) from error
        if not isinstance(rule, Rule):
            raise Refusal(f"the entry point {entry.name} ({entry.value}) is not a Rule")
        rules[rule.name] = rule
    if not rules:
        raise Refusal("no rules are installed; install fixit-pickle with pip")
    return tuple(sorted(rules.values(), key=lambda rule: (rule.order, rule.name)))


def rule_named(name: str) -> Rule:
    rules = {rule.name: rule for rule in installed_rules()}
    if name not in rules:
        raise Refusal(f"unknown rule {name!r}; {suggestion(name, rules)}")
    return rules[name]


def selected_rules(settings: Settings) -> list[Rule]:
    selected = {rule_named(name).name for name in settings.select}
    ignored = {rule_named(name).name for name in settings.ignore}
    rules = [rule for rule in installed_rules() if not selected or rule.name in selected]
    return [rule for rule in rules if rule.name not in ignored]
