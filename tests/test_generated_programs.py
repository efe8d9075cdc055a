"""Generated closures and scripts must print the same once rewritten, or be reported."""

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from support.programs import USUAL_METHODS, output_of
from support.trees import findings, rewrite
from support.workers import with_worker

EXAMPLES = 40
# Declining is always safe, so this many must be repaired. It leaves room for another version of
# Hypothesis, which draws other programs from the same seed.
FLOOR = 20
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


@st.composite
def programs_with_closures(draw):
    setup = draw(st.lists(changes, max_size=2))
    steps = draw(st.lists(closures | closures | changes, min_size=1, max_size=3))
    body = indented(["a, b, c, seen, fs = 1, 2, 3, [], []", *setup, *steps, "in_worker(each, fs)"])
    return f"{PRELUDE}def main():\n{body}\nif __name__ == '__main__':\n    main()\n"


@st.composite
def scripts(draw):
    before = draw(st.lists(changes | workers, max_size=4))
    steps = [*before, draw(workers), *draw(st.lists(changes, max_size=2))]
    guarded = f"if __name__ == '__main__':\n{indented(steps)}"
    body = guarded if draw(st.booleans()) else "\n".join(steps) + "\n"
    return f"{PRELUDE}a = 1\nb = 2\nc = 3\nseen = []\n{body}"


def is_repaired(code):
    """Whether it was edited and has no finding left. Asserts that it prints what it did."""
    files = with_worker(code)
    after = rewrite(files)
    is_edited, is_reported = after["train.py"] != code, bool(findings(after))
    if is_edited or not is_reported:
        expected = output_of(files, "fork")
        for method in ["fork"] if is_reported else USUAL_METHODS:
            assert output_of(after, method) == expected, f"{method}:\n{after['train.py']}"
    return is_edited and not is_reported


def count_repaired(programs, random_seed):
    repaired = set()

    @seed(random_seed)
    @settings(
        max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=HealthCheck
    )
    @given(programs)
    def check(code):
        if is_repaired(code):
            repaired.add(code)

    check()
    return len(repaired)


def test_closures():
    assert count_repaired(programs_with_closures(), 1) >= FLOOR


def test_scripts():
    assert count_repaired(scripts(), 2) >= FLOOR
