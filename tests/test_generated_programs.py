"""Generated closures and scripts must print the same once rewritten, or be reported."""

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from support.programs import output_of
from support.trees import findings, rewrite
from support.workers import with_worker

SETTINGS = settings(
    max_examples=40, deadline=None, database=None, suppress_health_check=HealthCheck
)
variables = st.sampled_from("abc")
numbers = st.integers(0, 9).map(str)


def formatted(template, *parts):
    return st.tuples(*parts).map(lambda values: template.format(*values))


def expressions(*leaves):
    return st.recursive(
        st.one_of(variables, numbers, st.just("len(seen)"), *leaves),
        lambda inner: st.one_of(
            formatted("({} + {})", inner, inner),
            formatted("({} if {} % 2 else {})", inner, inner, inner),
            formatted("sum([{} * {} for {} in (1, 2)])", inner, variables, variables),
        ),
        max_leaves=3,
    )


values, bodies = expressions(), expressions(st.just("x"))
changes = st.one_of(
    formatted("{} = {}", variables, values),
    formatted("{} += 1", variables),
    formatted("seen.append({})", values),
    formatted("if {} % 2:\n    {} = {}", variables, variables, values),
    formatted("print({}, flush=True)", values),
)
closures = st.one_of(
    formatted("fs.append(lambda x: {})", bodies),
    formatted("fs.append(lambda x, {0}={0}: {1})", variables, bodies),
    formatted("def f(x):\n    return {}\nfs.append(f)", bodies),
    formatted("def g(x):\n    return g(x - 1) + {} if x else 0\nfs.append(g)", bodies),
    formatted("for {} in (3, 4):\n    fs.append(lambda x: {})", variables, bodies),
    formatted("for {} in (3, 4):\n    in_worker(lambda x: {}, 1)", variables, bodies),
    formatted("fs += [lambda x: {} for {} in (5, 6)]", bodies, variables),
)
workers = formatted(
    "def {0}(x):\n    return {1}\nin_worker({0}, 1)", st.sampled_from("pqr"), bodies
)
PRELUDE = "from worker import in_worker\n\ndef each(fs):\n    return [f(2) for f in fs]\n\n"


def indented(lines):
    return "".join(f"    {line}\n" for text in lines for line in text.splitlines())


def assert_same_or_reported(code):
    files = with_worker(code)
    after = rewrite(files)
    method = "fork" if findings(after) else "spawn"
    if method == "spawn" or after["train.py"] != code:
        assert output_of(after, method) == output_of(files, "fork"), after["train.py"]


@seed(1)
@SETTINGS
@given(
    st.lists(changes, max_size=2), st.lists(closures | closures | changes, min_size=1, max_size=3)
)
def test_closures(setup, steps):
    body = indented(["a, b, c, seen, fs = 1, 2, 3, [], []", *setup, *steps, "in_worker(each, fs)"])
    assert_same_or_reported(
        f"{PRELUDE}def main():\n{body}\nif __name__ == '__main__':\n    main()\n"
    )


@seed(2)
@SETTINGS
@given(
    st.lists(changes | workers, max_size=4), workers, st.lists(changes, max_size=2), st.booleans()
)
def test_scripts(before, work, after, is_guarded):
    steps = [*before, work, *after]
    body = (
        f"if __name__ == '__main__':\n{indented(steps)}" if is_guarded else "\n".join(steps) + "\n"
    )
    assert_same_or_reported(f"{PRELUDE}a = 1\nb = 2\nc = 3\nseen = []\n{body}")
