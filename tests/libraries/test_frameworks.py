"""Whole repairs of programs that run on the real libraries."""

import pytest

from support.libraries import load
from support.programs import assert_repaired, output_of
from support.real_handles import tar
from support.trees import assert_declined, rewrite

# `multiprocess` has a default of its own, which the tests' hook does not reach.
MULTIPROCESS = {
    "platform_default.py": """
    import os
    from multiprocess import context

    chosen = context._concrete_contexts[os.environ["START_METHOD"]]
    context._default_context._default_context = chosen
    """
}


def repaired(script, *libraries, **others):
    for name in libraries:
        load(name)
    return assert_repaired({"train.py": script} | others)["train.py"]


def test_a_map_in_processes_reads_a_global_that_is_built_once():
    script = """
    import random
    import platform_default
    import datasets

    def build():
        with open("builds.txt", "a") as file:
            file.write("x")
        return {word: random.random() for word in "abcd"}

    def encode(row):
        return {"weight": weights[row["word"]]}

    random.seed(1)
    weights = build()
    rows = datasets.Dataset.from_dict({"word": list("abcd")})
    rows = rows.map(encode, num_proc=2)
    print(list(rows["weight"]), open("builds.txt").read())
    """
    assert "__main__" in repaired(script, "datasets", **MULTIPROCESS)


def test_a_streaming_map():
    script = """
    import datasets
    from torch.utils.data import DataLoader

    def main(scale):
        rows = datasets.IterableDataset.from_generator(numbers)
        rows = rows.map(lambda row: {"x": row["x"] * scale}).filter(lambda row: row["x"] > scale)
        print(list(DataLoader(rows.with_format("torch"), num_workers=1)))

    def numbers():
        yield from ({"x": x} for x in range(4))

    if __name__ == "__main__":
        main(3)
    """
    assert "lambda" not in repaired(script, "datasets")


def test_set_transform():
    script = """
    import datasets
    from torch.utils.data import DataLoader

    def main(scale):
        table = datasets.Dataset.from_dict({"x": [1, 2, 3, 4]}).map(lambda row: {"y": 1})
        splits = table.train_test_split(0.5, seed=0)
        splits["train"].set_transform(lambda rows: {"x": [x * scale for x in rows["x"]]})
        print(list(DataLoader(splits["train"], num_workers=1)))

    if __name__ == "__main__":
        main(3)
    """
    assert repaired(script, "datasets").count("lambda") == 1


def test_a_webdataset_chain(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = """
    import webdataset as wds

    def main(cut):
        def shorten(text):
            return text[:cut]

        rows = (
            wds.WebDataset("data.tar", shardshuffle=False)
            .decode()
            .select(lambda sample: "txt" in sample)
            .to_tuple("txt")
            .map_tuple(shorten)
        )
        loader = wds.WebLoader(rows, batch_size=None, num_workers=1).map(lambda row: row[0].upper())
        print(list(loader))

    if __name__ == "__main__":
        main(4)
    """
    archive = {"data.tar": (tmp_path / tar()).read_bytes()}
    assert repaired(script, "webdataset", **archive).count("lambda") == 1


def test_a_transform_in_a_dict_of_splits():
    script = """
    import datasets
    from torch.utils.data import DataLoader

    def main(scale):
        table = datasets.Dataset.from_dict({"x": [1, 2]})
        train = table.with_transform(lambda rows: {"x": [x * scale for x in rows["x"]]})
        splits = datasets.DatasetDict({"train": train})
        print(list(DataLoader(splits["train"], num_workers=1)))

    if __name__ == "__main__":
        main(3)
    """
    assert "lambda" not in repaired(script, "datasets")


def test_the_second_iterable_of_a_map_is_sent_too():
    script = """
    from concurrent.futures import ProcessPoolExecutor

    def call(x, function):
        return function(x)

    def main():
        with ProcessPoolExecutor(1) as pool:
            print(list(pool.map(call, [1], [lambda x: x + 1])))

    if __name__ == "__main__":
        main()
    """
    after = rewrite(script)
    assert "lambda" not in after["train.py"] and output_of(after, "spawn") == "[2]\n"


def test_pebble():
    script = """
    from pebble import ProcessPool

    def run():
        with ProcessPool(1) as pool:
            print(pool.schedule(abs, args=[-2]).result(20))
            print(list(pool.map(weigh, [1, 2], timeout=20).result()))

    def weigh(x):
        return x * weight

    weight = sum(range(5))
    run()
    """
    assert "__main__" in repaired(script, "pebble")


@pytest.mark.parametrize(
    "pool", ["pathos.multiprocessing.ProcessingPool", "pathos.multiprocessing.Pool"]
)
def test_pathos_needs_a_guard_and_takes_a_lambda(pool):
    script = f"""
    import platform_default
    import pathos.multiprocessing

    def build():
        with open("builds.txt", "a") as file:
            file.write("x")
        return 3

    scale = build()
    pool = {pool}(1)
    print(pool.map(lambda x: x * scale, [1, 2]), open("builds.txt").read())
    """
    assert "lambda" in repaired(script, "pathos", **MULTIPROCESS)


def test_the_multiprocessing_backend_of_joblib():
    script = """
    from joblib import Parallel, delayed

    def build():
        with open("builds.txt", "a") as file:
            file.write("x")
        return [3, 4]

    def look_up(i):
        return table[i]

    table = build()
    found = Parallel(n_jobs=2, backend="multiprocessing")(delayed(look_up)(i) for i in range(2))
    print(found, open("builds.txt").read())
    """
    assert "__main__" in repaired(script, "joblib")


def test_both_backends_of_joblib_in_one_program():
    script = """
    from joblib import Parallel, delayed

    def build():
        with open("builds.txt", "a") as file:
            file.write("x")
        return [3, 4]

    def look_up(i):
        return table[i]

    table = build()
    print(Parallel(2)(delayed(lambda i: table[i] + 1)(i) for i in range(2)), flush=True)
    print(Parallel(2, backend="multiprocessing")(delayed(look_up)(i) for i in range(2)))
    """
    assert "__main__" in repaired(script, "joblib")


@pytest.mark.parametrize("choice", ["parallel_backend", "parallel_config"])
def test_a_backend_that_a_with_statement_chooses(choice):
    script = f"""
    import joblib

    def main():
        with joblib.{choice}("multiprocessing"):
            print(joblib.Parallel(2)(joblib.delayed(lambda i: i + 1)(i) for i in range(2)))

    if __name__ == "__main__":
        main()
    """
    load("joblib")
    after = rewrite({"train.py": script})
    assert output_of(after, "spawn") == output_of(after, "fork") == "[1, 2]\n"


def test_a_keras_dataset_that_loads_in_processes(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    script = """
    import keras
    import numpy as np

    class Rows(keras.utils.PyDataset):
        def __init__(self, scale, **kwargs):
            super().__init__(**kwargs)
            self.step = lambda x: x * scale

        def __len__(self):
            return 3

        def __getitem__(self, index):
            return self.step(np.full((1, 1), index, "float32"))

    model = keras.Sequential([keras.Input((1,)), keras.layers.Identity()])
    rows = Rows(2, workers=2, use_multiprocessing=True)
    print(model.predict(rows, verbose=0).tolist())
    """
    load("keras")
    run = ("PYTHONHASHSEED=0 train.py",)
    assert "__main__" in assert_repaired({"train.py": script}, run=run)["train.py"]


ANNDATA = """
import anndata, numpy, scanpy, torch

class Cells(torch.utils.data.Dataset):
    def __init__(self):
        self.data = scanpy.read("cells.h5ad", backed="r")
        {line}

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.data.X[index].sum(), int(self.data.obs["label"].iloc[index])

if __name__ == "__main__":
    anndata.AnnData(numpy.eye(2), {{"label": [3, 4]}}).write_h5ad("cells.h5ad")
    print(list(torch.utils.data.DataLoader(Cells(), num_workers=1)))
"""


def test_backed_anndata_whose_tables_the_parent_reads():
    repaired(ANNDATA.format(line='self.labels = self.data.obs["label"].values'), "scanpy")


@pytest.mark.parametrize(
    "line",
    [
        'self.data.obs["label"] = 0',
        'self.data.obs.loc["0", "label"] += 1',
        'self.data.obs.sort_values("label", inplace=True)',
        "relabel(self.data.obs)",
    ],
)
def test_backed_anndata_whose_tables_the_parent_may_change(line):
    assert_declined({"train.py": ANNDATA.format(line=line)}, "lazy-handle", "would lack")


def test_a_dataflow_in_processes():
    script = """
    import itertools
    from tensorpack import dataflow

    class Lines(dataflow.DataFlow):
        def __init__(self):
            self.file = open("rows.txt", "rb")

        def __iter__(self):
            yield from ([self.read(i)] for i in range(3))

        def read(self, i):
            self.file.seek(i)
            return self.file.read(1)[0]

    scale = 2
    rows = dataflow.MapData(Lines(), lambda row: [row[0] * scale])
    rows = dataflow.MultiProcessRunner(dataflow.RepeatedData(rows, 2), 2, 1)
    rows.reset_state()
    print(list(itertools.islice(rows.get_data(), 3)))
    """
    # It says that it is imported, in each process.
    quiet = "import contextlib\nwith contextlib.redirect_stdout(None):\n    import tensorpack\n"
    script = script.replace("import itertools", "import itertools, quiet")
    others = {"rows.txt": "abc", "quiet.py": quiet}
    assert "__main__" in repaired(script, "tensorpack", **others)
