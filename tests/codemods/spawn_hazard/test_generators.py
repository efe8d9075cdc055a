"""A worker draws from its own global generator, also through a function that it was sent."""

import pytest

from support.programs import assert_repaired
from support.trees import assert_untouched, rewrite
from support.workers import guarded, with_worker

SCRIPT = """
    import functools, random
    import numpy as np
    from worker import in_worker
    class Noise:
        def __init__(self, generator):
            self.draw = {}
        def __call__(self, seed):
            random.seed(seed)
            np.random.seed(seed)
            return self.draw()
    if __name__ == "__main__":
        for seed in (1, 2):
            in_worker(Noise(np.random), seed)
"""


@pytest.mark.parametrize(
    "draw", ["random.random", "np.random.rand", "functools.partial(generator.uniform, 0, 9)"]
)
def test_a_seed_in_the_worker_reaches_it(draw):
    assert_repaired(with_worker(SCRIPT.format(draw)))


def test_a_generator_of_its_own_is_left_alone():
    assert_untouched(with_worker(SCRIPT.format("np.random.RandomState(0).rand")))


def test_an_example_gets_no_helper_from_a_package_that_may_be_installed():
    example = SCRIPT.format("random.random").replace("from worker import", "from lib.worker import")
    files = {"examples/demo.py": example, "lib/worker.py": with_worker("")["worker.py"]}
    assert "examples/worker_objects.py" in rewrite(files | {"lib/__init__.py": ""})


def test_only_a_run_of_the_seeded_script_hands_its_random_state_on():
    files = {
        "train.py": """
            import multiprocessing as mp
            import numpy as np
            def draw(_):
                return np.random.rand()
            if __name__ == "__main__":
                np.random.seed(0)
                with mp.Pool(1) as pool:
                    print(pool.map(draw, range(2)))
        """
    }
    imported, run = assert_repaired(files)["train.py"].split("__main__")
    assert "inherit_random_state()" in run and "inherit_random_state()" not in imported


def test_a_pools_task_carries_a_copy_under_fork_too():
    main = """
    in_worker(draw_seeded, np.random.rand)
    np.random.seed(0)
    with multiprocessing.Pool(1) as pool:
        print(pool.apply(draw_seeded, (np.random.rand,)))
    """
    top = """
    import multiprocessing
    import numpy as np
    def draw_seeded(draw):
        np.random.seed(7)
        return draw()
    """
    assert_repaired(guarded(top, main))
