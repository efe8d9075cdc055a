"""Boundaries that are known by a keyword, and what a Trainer that spawns takes along."""

import pytest

from support.trees import findings

HEAD = """import keras, library
from own import fit
class Rows(keras.utils.Sequence):
    def __init__(self, step, **options):
        self.step = step
def main(model, count, flag):
    rows = Rows(lambda x: x)
    """
OWN = "def fit(rows, use_multiprocessing=False, num_workers=0):\n    return rows\n"


@pytest.mark.parametrize(
    ("call", "is_sent"),
    [
        ("model.fit_generator(rows, use_multiprocessing=True)", True),
        ("keras.Model().fit(x=rows, use_multiprocessing=flag)", True),
        ("model.fit([], validation_data=rows, use_multiprocessing=True)", True),
        ("model.fit_generator(rows, pickle_safe=True)", True),
        ("Rows(rows, use_multiprocessing=True)", True),
        ("library.make(rows, num_workers=count)", True),
        ("model.fit(rows, workers=4)", False),
        ("num_workers = 2; model.fit(rows, **flag)", False),
        ("model.fit(rows, use_multiprocessing=False)", False),
        ("fit(rows, use_multiprocessing=True, num_workers=count)", False),
        ("library.make(rows, num_workers=0)", False),
        ("model.make(rows, num_workers=count)", False),
    ],
)
def test_a_call_that_is_told_to_use_processes(call, is_sent):
    found = findings({"train.py": f"{HEAD}{call}\n", "own.py": OWN}, "local-callable")
    assert [each.place.line for each in found] == [7] * is_sent


@pytest.mark.parametrize(("strategy", "is_sent"), [("ddp_spawn", True), ("ddp", False)])
def test_a_data_module_goes_with_a_trainer_that_spawns(strategy, is_sent):
    script = f"""
    import lightning

    class Data(lightning.LightningDataModule):
        def __init__(self, rows):
            self.train_dataloader = lambda: rows

    def main(model):
        lightning.Trainer(strategy="{strategy}").fit(model, Data([]))
    """
    assert len(findings(script, "local-callable")) == is_sent


LOST_OBJECT = """
from torch.utils.data import DataLoader

class Task:
    def __init__(self):
        self.collate = lambda batch: 5
        self.other = lambda batch: 6

    def make_collate(self):
        return lambda batch: 9

class Plain:
    collate = len

def main(task, rows, count):
    {}
"""


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("DataLoader(rows, num_workers=count, collate_fn=task.collate)", [5]),
        ("f = task.make_collate(); DataLoader(rows, num_workers=count, collate_fn=f)", [9]),
        ("rows.dataset.transform = lambda x: x; DataLoader(rows, num_workers=count)", [15]),
        ("DataLoader(rows, num_workers=count, collate_fn=Plain().collate)", []),
        ("DataLoader(rows, collate_fn=task.collate)", []),
        ("task.transform = lambda x: x; DataLoader(rows, num_workers=count)", []),
    ],
)
def test_a_member_of_an_object_that_was_lost_track_of_goes_by_its_name(code, lines):
    found = findings(LOST_OBJECT.format(code).lstrip(), "local-callable")
    assert [each.place.line for each in found] == lines


def test_a_loader_whose_other_base_has_an_initializer_too():
    script = """
    from torch.utils.data import DataLoader

    class Described:
        def __init__(self): ...

    class Loader(DataLoader[int], Described):
        def __init__(self, rows, count):
            super().__init__(rows, collate_fn=lambda batch: batch[0], num_workers=count)
    """
    assert len(findings(script, "local-callable")) == 1
