"""`verify` with real DataLoaders and checkpoints. Each process here costs seconds."""

from support.diagnosis import at, culprits, only_problem, verified

ENDLESS = """
    import itertools
    import torch
    from torch.utils.data import DataLoader, IterableDataset

    SCALE = 1

    class Stream(IterableDataset):
        def __init__(self, transform=abs):
            self.transform = transform

        def __iter__(self):
            return ({{'x': torch.rand(2), 'y': i * SCALE}} for i in itertools.count())

    if __name__ == '__main__':
        {main}
        for batch in DataLoader(Stream(), batch_size=2, num_workers={workers}):
            pass
"""


def test_it_stops_after_so_many_batches():
    main = "torch.save({}, 'w.pt'); idle = DataLoader([torch.ones(1)], num_workers=1)"
    report = verified(ENDLESS.format(main=main, workers=2), batches=3)
    assert (report["outcome"], report["ending"]) == ("passed", "stopped")
    assert (report["workers"], report["batches"], report["saves"]) == (2, 3, 1)


def test_a_loader_that_has_not_started_is_checked_too():
    main = "validation = DataLoader(Stream(lambda x: x), num_workers=1)"
    report = verified(ENDLESS.format(main=main, workers=1))
    assert "not started yet" in only_problem(report)["message"]
    assert at(culprits(report)["Stream.transform"]["defined"]) == "train.py:15"


def test_compare_finds_a_stale_global_behind_random_data():
    report = verified(ENDLESS.format(main="SCALE = 5", workers=1), compare=True, batches=2)
    assert only_problem(report)["error"].splitlines() == [
        "fork:  batch['y'] = [0, 5] (torch.int64 (2,))",
        "spawn: batch['y'] = [0, 1] (torch.int64 (2,))",
    ]


def test_every_part_of_a_loader_is_named():
    report = verified("""
        import os
        import torch
        from torch.utils.data import DataLoader, Subset

        class Rows(list):
            def __init__(self):
                super().__init__([torch.ones(1)])
                self.opt = os
                self.traced = torch.ones(1, requires_grad=True) * 2

        if __name__ == '__main__':
            rows = Subset(Rows(), [0])
            validation = DataLoader(rows, num_workers=1)
            list(DataLoader(rows, num_workers=1, collate_fn=lambda b: b, worker_init_fn=lambda: 0))
    """)
    assert only_problem(report)["message"] == "DataLoader cannot pickle 4 objects."
    assert {path: each["fault"] for path, each in culprits(report).items()} == {
        "collate_fn": "lambda",
        "worker_init_fn": "lambda",
        "Subset.dataset.opt": "module",
        "Subset.dataset.traced": "autograd-graph",
    }


def test_a_checkpoint_names_its_culprits_and_not_its_tensors():
    report = verified("""
        import torch
        from torch import save

        net = torch.nn.Sequential(torch.nn.Linear(1, 1))
        net[0].act = lambda x: x
        save({'net': net, 'names': {}.keys(), 'loss': net(torch.ones(1))}, 'net.pt')
    """)
    assert only_problem(report)["message"].startswith("torch.save")
    assert {path: each["sent_as"] for path, each in culprits(report).items()} == {
        "obj['names']": "obj",
        "Sequential._modules['0'].act": "obj['net']",
    }


def test_a_loader_without_workers_verifies_nothing():
    report = verified("import torch\nlist(torch.utils.data.DataLoader([1, 2]))")
    assert report["outcome"] == "unverified"
    assert "num_workers=0" in report["message"]


def test_the_loaders_of_a_program_that_dies_of_something_else_are_tried():
    program = """
        import torch

        def main():
            loader = torch.utils.data.DataLoader(range(8), num_workers=1, collate_fn={})
            raise RuntimeError('no GPU')

        if __name__ == '__main__':
            main()
    """
    unpicklable, crash = verified(program.format("lambda rows: rows"))["problems"]
    assert (at(unpicklable["built"]), crash["cause"]) == ("train.py:4", "other")
    report = verified(program.format("sum"), compare=None)
    assert only_problem(report)["cause"] == "other"
    assert report["comparison"] == {"batches": 4, "equal": True}


def test_a_loader_that_is_empty_only_under_spawn():
    program = """
        import torch

        ROWS = []

        class Stream(torch.utils.data.IterableDataset):
            def __iter__(self):
                return iter(ROWS)

        if __name__ == '__main__':
            ROWS += [1, 2]
            list(torch.utils.data.DataLoader(Stream(), num_workers=1))
    """
    assert "2 under fork and 0 under" in only_problem(verified(program, compare=None))["message"]
