"""Definitions whose name a later one takes."""

import pytest

from support.programs import assert_repaired
from support.trees import assert_declined, assert_untouched
from support.workers import with_worker

RULE = "local-callable"
HEAD = """from worker import in_worker
KNOWN = []
def register(thing):
    KNOWN.append(thing)
    return thing
"""
MAIN = "if __name__ == '__main__':\n    in_worker({})\n"


def step(number, decorator="@register", body=""):
    call = f"    def __call__(self):\n        return {number}, type(self).__name__\n"
    return f"{decorator}\nclass Step:\n{body}{call}"


def test_each_of_three_registered_namesakes_reaches_the_worker():
    classes = step(1, body='    """The first."""\n') + step(2) + step(3)
    run = "def run(steps):\n    return [each() for each in steps], steps[0].__doc__\n"
    program = HEAD + classes + run + MAIN.format("run, [make() for make in KNOWN]")
    after = assert_repaired(with_worker(program), RULE)["train.py"]
    assert after.count("__qualname__") == 2


def test_a_function_that_is_kept_before_it_is_defined_again():
    program = HEAD + "def f():\n    return 1\nfirst = f\ndef f():\n    return 2\n"
    assert_repaired(with_worker(program + MAIN.format("first")), RULE)


def test_a_decorated_function_is_left_to_its_author():
    program = HEAD + "@register\ndef f():\n    return 1\ndef f():\n    return 2\n"
    assert_declined(with_worker(program + MAIN.format("KNOWN[0]")), RULE, "another name")


@pytest.mark.parametrize(
    "code",
    [
        step(1, "") + step(2, ""),
        step(1, "") + step(2, "") + "def run():\n    in_worker(Step())\n",
        step(1, "") + "Step = register(Step)\n",
        step(1, "") + "if KNOWN:\n    from other import Step\n",
    ],
)
def test_one_that_is_never_sent_or_may_keep_its_name(code):
    assert_untouched(with_worker(HEAD + code + MAIN.format("Step()")), RULE)


def test_a_process_that_takes_the_name_of_its_target():
    assert_repaired(
        """
        import multiprocessing
        def job():
            print("done")
        if __name__ == "__main__":
            job = multiprocessing.Process(target=job)
            job.start()
        """,
        RULE,
    )
