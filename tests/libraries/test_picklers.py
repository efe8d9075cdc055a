"""Which pickler a call uses, and when it starts processes, by running it under spawn."""

import pytest

from fixit_pickle.analysis.library.boundaries import Kind, Pickler
from support.libraries import CALLS, load
from support.programs import output_of

# Each statement hands `f` to another process.
STATEMENTS = {
    "multiprocessing.Process": "multiprocessing.Process(target=f, args=(1,)).start()",
    "multiprocessing.Pool().map": "multiprocessing.Pool(1).map(f, [1])",
    "concurrent.futures.ProcessPoolExecutor().submit": (
        "concurrent.futures.ProcessPoolExecutor(1).submit(f, 1).result()"
    ),
    "multiprocess.Pool().map": "multiprocess.Pool(1).map(f, [1])",
    "pathos.pools.ProcessPool().map": "pathos.pools.ProcessPool(1).map(f, [1])",
    "p_tqdm.p_map": "p_tqdm.p_map(f, [1], num_cpus=1)",
    "pebble.ProcessPool().schedule": (
        "with pebble.ProcessPool(1) as pool: pool.schedule(f, [1]).result(20)"
    ),
    "joblib.delayed": "joblib.Parallel(2, 'multiprocessing')([joblib.delayed(f)(1)])",
    "tqdm.contrib.concurrent.process_map": (
        "tqdm.contrib.concurrent.process_map(f, [1], max_workers=1)"
    ),
    "datasets.Dataset().map": "datasets.Dataset.from_dict({'x': [1, 2]}).map(f, num_proc=2)",
    "gymnasium.vector.AsyncVectorEnv": (
        "gymnasium.vector.AsyncVectorEnv([lambda: f(gymnasium.make('CartPole-v1'))]).close()"
    ),
    "stable_baselines3.common.vec_env.SubprocVecEnv": (
        "import gymnasium; stable_baselines3.common.vec_env.SubprocVecEnv("
        "[lambda: f(gymnasium.make('CartPole-v1'))], 'spawn').close()"
    ),
    "torchdata.nodes.ParallelMapper": (
        "list(torchdata.nodes.ParallelMapper("
        "torchdata.nodes.IterableWrapper([1]), f, 1, method='process'))"
    ),
    "pickle.dumps": "pickle.dumps(f)",
    "joblib.dump": "joblib.dump(f, 'saved')",
    "numpy.save": "numpy.save('saved', f)",
}
PROGRAM = """
import importlib.util
import {module}

if __name__ == "__main__":
    if importlib.util.find_spec("multiprocess"):
        __import__("multiprocess").set_start_method("spawn")
    f = lambda x: x
    try:
        {statement}
    except Exception as error:
        print("refused" if "pickl" in repr(error).lower() else repr(error))
    else:
        print("taken")
"""


def module_of(name):
    module = name.partition("()")[0].rpartition(".")[0]
    load(module)
    return module


@pytest.mark.parametrize("name", STATEMENTS)
def test_only_plain_pickle_refuses_a_lambda(name):
    program = PROGRAM.format(module=module_of(name), statement=STATEMENTS[name])
    is_plain = CALLS[name].boundary.pickler is Pickler.PICKLE
    assert output_of(program, "spawn") == ("refused\n" if is_plain else "taken\n")


def test_the_default_backend_of_joblib_needs_no_guard_and_no_names():
    load("joblib")
    program = "import joblib\nprint(joblib.Parallel(2)([joblib.delayed(lambda: 1)()]))"
    assert CALLS["joblib.Parallel"].boundary.only_if
    assert output_of(program, "spawn") == "[1]\n"


def _pools():
    makers = {name.partition("()")[0] for name in CALLS if "Pool" in name or "Manager" in name}
    return sorted(
        maker
        for maker in makers
        if any(
            name.startswith(maker) and call.boundary and call.boundary.kind is Kind.PROCESS
            for name, call in CALLS.items()
        )
    )


@pytest.mark.parametrize("name", _pools())
def test_whether_making_a_pool_starts_processes(name):
    module = module_of(name)
    count = "" if name.endswith("Manager") else "1"
    program = f"""
    import psutil, {module}
    pool = {name}({count})
    print(bool(psutil.Process().children()))
    """
    boundary = CALLS[name].boundary if name in CALLS else None
    assert output_of(program, "fork") == f"{bool(boundary and boundary.starts)}\n"
