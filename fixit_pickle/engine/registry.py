"""Finding the installed rules, ours and an organisation's own alike."""

from functools import cache

from ..errors import Refusal, suggestion, summary_of
from ..source.settings import Settings
from .rule import Rule

GROUP = "fixit_pickle.rules"


@cache
def installed_rules() -> tuple[Rule, ...]:
    from importlib.metadata import entry_points

    rules: dict[str, Rule] = {}
    for entry in entry_points(group=GROUP):
        name, target = entry.name, entry.value
        try:
            rule = entry.load()
        except Exception as error:
            raise Refusal(
                f"the rule {name} ({target}) fails to load: {summary_of(error)}. "
                "Repair or uninstall its package"
            ) from error
        if not isinstance(rule, Rule):
            raise Refusal(f"the entry point {name} ({target}) is not a Rule")
        if rules.setdefault(rule.name, rule) is not rule:
            raise Refusal(f"two installed rules are named {rule.name}; one is {target}")
    if not rules:
        raise Refusal("no rules are installed; install fixit-pickle with pip")
    return tuple(sorted(rules.values(), key=lambda rule: (rule.order, rule.name)))


def rule_named(name: str, written_at: object = None) -> Rule:
    rules = {rule.name: rule for rule in installed_rules()}
    if name not in rules:
        where = f"{written_at}: " if written_at else ""
        raise Refusal(f"{where}unknown rule {name!r}; {suggestion(name, rules)}")
    return rules[name]


def selected_rules(settings: Settings) -> list[Rule]:
    for name in (*settings.select, *settings.ignore):
        rule_named(name, settings.named_in.get(name))
    rules = [rule for rule in installed_rules() if rule.name not in settings.ignore]
    wanted = settings.select or [rule.name for rule in rules]
    return [rule for rule in rules if rule.name in wanted or rule.runs_with_others]
