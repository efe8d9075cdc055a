"""What the table says a call keeps or sends, against what a pickle of the real result holds."""

import io
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import pytest

from fixit_pickle.analysis.library.calls import Keeps
from support.libraries import CALLS, LIBRARY, MADE_BY, load, resolve
from support.real_handles import tar

pytestmark = pytest.mark.filterwarnings("ignore")
HUB, STREAM = "datasets.Dataset().", "datasets.IterableDataset()."


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def marker(value=None, *_):
    return value


def rows_of_marker():
    yield {"x": 1}


def holds(value, wanted=marker):
    """Whether pickling the value comes to the wanted object."""
    seen = []

    class Pickler(ForkingPickler):
        def persistent_id(self, each):
            seen.append(each is wanted)
            return "wanted" if each is wanted else None

    Pickler(io.BytesIO()).dump(value)
    return any(seen)


class Rows(list):
    """A dataset that holds the marker."""

    def __init__(self):
        super().__init__([1, 2])
        self.transform = self.kept = marker


def layer():
    module = load("torch.nn.Identity")()
    module.kept = marker
    return module


def images():
    Path("images/cat").mkdir(parents=True, exist_ok=True)
    load("PIL.Image.new")("RGB", (4, 4)).save("images/cat/1.png")
    return "images"


def table():
    return load("datasets.Dataset").from_dict({"x": [2, 1, 3, 4], "y": [1, 2, 3, 4]})


def transformed():
    return table().with_transform(marker)


def stream():
    return table().to_iterable_dataset().map(marker, features=table().features)


def graph():
    edges = load("torch.tensor")([[0, 1], [1, 0]])
    return load("torch_geometric.data.Data")(edge_index=edges, num_nodes=2)


# Each is given the callable, and hands it the marker.
EXAMPLES = {
    "argparse.Namespace": lambda call: call(f=marker),
    "types.SimpleNamespace": lambda call: call(f=marker),
    "builtins.map": lambda call: call(marker, [1]),
    "builtins.filter": lambda call: call(marker, [1]),
    **{f"builtins.{name}": lambda call: call([marker]) for name in ("zip", "enumerate", "iter")},
    "functools.partial": lambda call: call(print, marker),
    "functools.partialmethod": lambda call: call(print, marker),
    "collections.defaultdict": lambda call: call(marker),
    "numpy.vectorize": lambda call: call(marker),
    "numpy.apply_along_axis": lambda call: call(marker, 0, [1]),
    "torch.nn.Sequential": lambda call: call(layer()),
    "torch.nn.DataParallel": lambda call: call(layer()),
    "torch.nn.TransformerEncoderLayer": lambda call: call(2, 1, activation=marker),
    "torch.utils.data.DataLoader": lambda call: call(Rows()),
    "torch.utils.data.Subset": lambda call: call(Rows(), [0]),
    "torch.utils.data.random_split": lambda call: call(Rows(), [1, 1]),
    "torch.utils.data.ConcatDataset": lambda call: call([Rows()]),
    "torch.utils.data.ChainDataset": lambda call: call([Rows()]),
    "torch.utils.data.StackDataset": lambda call: call(Rows()),
    "torch.utils.data.datapipes.iter.IterableWrapper": lambda call: call([marker]),
    "torchvision.datasets.ImageFolder": lambda call: call(images(), marker),
    "torchvision.datasets.FakeData": lambda call: call(transform=marker),
    "torchvision.transforms.Lambda": lambda call: call(marker),
    "torchvision.transforms.v2.Lambda": lambda call: call(marker),
    "datasets.Dataset.from_generator": lambda call: call(rows_of_marker, cache_dir="."),
    "datasets.IterableDataset.from_generator": lambda call: call(rows_of_marker),
    "datasets.DatasetDict": lambda call: call(train=transformed()),
    "datasets.concatenate_datasets": lambda call: call([stream(), stream()]),
    "datasets.interleave_datasets": lambda call: call([stream(), stream()]),
    f"{HUB}map": lambda call: call(table(), marker),
    f"{HUB}filter": lambda call: call(table(), marker),
    f"{HUB}with_transform": lambda call: call(table(), marker),
    f"{HUB}set_transform": lambda call: call(rows := table(), marker) or rows,
    f"{STREAM}map": lambda call: call(table().to_iterable_dataset(), marker),
    f"{STREAM}filter": lambda call: call(table().to_iterable_dataset(), marker),
    "accelerate.Accelerator().prepare": lambda call: call(load("accelerate.Accelerator")(), Rows()),
    "hydra.utils.instantiate": lambda call: call({"_target_": "types.SimpleNamespace"}, f=marker),
    "timm.data.create_dataset": lambda call: call("", images(), transform=marker),
    "transformers.DataCollatorForSeq2Seq": lambda call: call(None, model=layer()),
    "monai.data.Dataset": lambda call: call([1], marker),
    "monai.data.CacheDataset": lambda call: call([1], marker, progress=False),
    "monai.data.PersistentDataset": lambda call: call([1], marker, None),
    "monai.transforms.Lambda": lambda call: call(marker),
    "torch_geometric.data.InMemoryDataset": lambda call: call(transform=marker),
    "torch_geometric.datasets.FakeDataset": lambda call: call(transform=marker),
    "torch_geometric.transforms.Compose": lambda call: call([marker]),
    "webdataset.DataPipeline": lambda call: call([1], load("webdataset.map")(marker)),
    "webdataset.WebDataset().map": lambda call: call(
        load("webdataset.WebDataset")(tar(), shardshuffle=False), marker
    ),
    "dill.dumps": lambda call: call(marker),
    "cloudpickle.dumps": lambda call: call(marker),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_keeps(name):
    made = EXAMPLES[name](resolve(name))
    is_kept = holds(made) or holds(made, rows_of_marker)
    assert is_kept == (LIBRARY.call(name).keeps is not Keeps.NOTHING)


class Used(list):
    """An argument that serves as a function, as a dataset and as a list of lengths."""

    def __call__(self, *_):
        return True


def _arguments(name):
    if "Folder" in name:
        return (images(), *([marker] if name.endswith("DatasetFolder") else []))
    return ([1, 2],)


@pytest.mark.parametrize(
    ("name", "keyword"), [(name, each) for name, call in CALLS.items() for each in call.drops]
)
def test_drops(name, keyword):
    name = MADE_BY.get(name, name)
    call = resolve(name)
    given = load("torch.Generator")() if keyword == "generator" else Used([1, 1])
    needed = {"lengths": [1, 1]} if name.endswith("random_split") else {}
    made = call(*_arguments(name), **needed | {keyword: given})
    assert not holds(made, given)


def to_workers(loader):
    loader = getattr(loader, "pipeline", [loader])[0]
    loader = getattr(loader, "loader", loader)
    return loader.dataset, loader.collate_fn, loader.worker_init_fn


def test_a_loader_keeps_the_sampler_that_it_does_not_send():
    name, sampler = "torch.utils.data.DataLoader", Used([0])
    loader = resolve(name)([1], sampler=sampler)
    assert holds(loader, sampler) and "sampler" not in CALLS[name].drops
    assert not holds(to_workers(loader), sampler)


# What a loader needs besides its dataset.
LOADERS = {
    "torch.utils.data.DataLoader": {},
    "torch_geometric.loader.DataLoader": {},
    "monai.data.DataLoader": {},
    "monai.data.ThreadDataLoader": {},
    "torchdata.stateful_dataloader.StatefulDataLoader": {},
    "webdataset.WebLoader": {},
    "timm.data.create_loader": {"input_size": 4, "batch_size": 1, "use_prefetcher": False},
}


@pytest.mark.parametrize("name", LOADERS)
def test_a_loader_sends_what_the_table_says(name):
    make, sends = resolve(name), [slot.keyword for slot in CALLS[name].boundary.sends]
    assert sends[0] == "dataset" and holds(to_workers(make(Rows(), **LOADERS[name])))
    for keyword in ("collate_fn", "worker_init_fn")[: 1 if "timm" in name else 2]:
        given = Used()
        loader = make(Rows(), **LOADERS[name], **{keyword: given})
        assert holds(to_workers(loader), given) == (keyword in sends), keyword


def test_a_neighbour_loader_sends_its_transform():
    name = "torch_geometric.loader.NeighborLoader"
    assert "transform" in [slot.keyword for slot in CALLS[name].boundary.sends]
    assert holds(to_workers(resolve(name)(graph(), [1], transform=marker)))


def test_a_trainer_sends_its_datasets_and_its_collator():
    arguments = load("transformers.TrainingArguments")(".", remove_unused_columns=False)
    given = {slot.keyword: Used([1]) for slot in CALLS["transformers.Trainer"].boundary.sends}
    trainer = load("transformers.Trainer")(load("torch.nn.Linear")(1, 1), arguments, **given)
    sent = [to_workers(trainer.get_train_dataloader()), to_workers(trainer.get_eval_dataloader())]
    assert all(holds(sent, each) for each in given.values())


# For the methods of Hugging Face's datasets that need any.
ARGUMENTS = {
    "shard": lambda: (1, 0),
    **dict.fromkeys(("skip", "take", "batch", "repeat"), lambda: (1,)),
    **dict.fromkeys(("remove_columns", "select_columns", "sort"), lambda: ("x",)),
    "with_format": lambda: ("numpy",),
    "with_transform": lambda: (dict,),
    "rename_column": lambda: ("x", "z"),
    "rename_columns": lambda: ({"x": "z"},),
    "cast": lambda: (table().features,),
    "cast_column": lambda: ("x", load("datasets.Value")("int32")),
    "add_column": lambda: ("z", [1, 2, 3, 4]),
    "select": lambda: ([0],),
    "map": lambda: (dict,),
    "filter": lambda: (bool,),
}
# These have no result that could hold the receiver, or are there for a dict of splits.
NO_RECEIVER = ("set_transform", "save_to_disk", "to_iterable_dataset", "__getitem__")


@pytest.mark.parametrize(
    "name", [n for n in CALLS if n.startswith((HUB, STREAM)) and not n.endswith(NO_RECEIVER)]
)
def test_keeps_receiver(name):
    call, method = CALLS[name], name.rpartition(".")[2]
    receiver = transformed() if name.startswith(HUB) else stream()
    made = getattr(receiver, method)(*ARGUMENTS.get(method, tuple)())
    assert holds(made) == call.keeps_receiver
    assert isinstance(made["train"] if isinstance(made, dict) else made, resolve(call.returns))


@pytest.mark.parametrize("method", ["shuffle", "batched", "with_epoch"])
def test_a_webdataset_chain_keeps_its_earlier_stages(method):
    chain = load("webdataset.WebDataset")(tar(), shardshuffle=False).map(marker)
    assert LIBRARY.call(f"webdataset.WebDataset().{method}").keeps_receiver
    assert holds(getattr(chain, method)(2))


def test_the_stages_of_a_web_loader_stay_in_the_parent():
    assert LIBRARY.call("webdataset.WebLoader().map").keeps is Keeps.NOTHING
    assert not holds(to_workers(load("webdataset.WebLoader")([1]).map(marker)))
