"""The calls of training frameworks, data libraries and other pools of processes."""

from typing import NamedTuple

from .boundaries import Boundary, Callback, Condition, Kind, Pickler, Slot
from .calls import (
    DATASET,
    FORGETS,
    KEEPS,
    STREAM,
    TRANSFORM,
    Keeps,
    LibraryCall,
    Table,
    crossing,
    each,
    keywords,
    loader,
    mapping,
    pickles,
    plain_loader,
    runs,
    zipping,
)
from .standard_calls import processes

TRAINER = "pytorch_lightning.Trainer"
STRATEGIES = keywords("strategy accelerator distributed_backend")
SPAWNING = ("spawn", "ddp_cpu")
# Only Lightning 1 has it, which spawns for several devices unless it is given a strategy.
GPUS = Slot(None, "gpus")
MODEL, DATA_MODULE = "pytorch_lightning.LightningModule", "pytorch_lightning.LightningDataModule"
# Nothing but a dataset has these methods.
SETS_TRANSFORM = ("with_transform", "set_transform")
SELF_SENDING_LOADER = "fastai.DataLoader"
WEB_LOADER = "webdataset.WebLoader"
ENVIRONMENTS = ("gym", "pettingzoo", "dm_env")
# What a vector environment's workers call.
ENVIRONMENT_METHODS = ("step", "reset", "observation", "action", "reward")
INSTANTIATE = "hydra.utils.instantiate"

_DATA, _FUNCTIONS = Slot(0, "dataset"), keywords("collate_fn worker_init_fn")
_HAS_WORKERS = Condition(Slot(None, "num_workers"))
# A config file names the dataset and the count.
_FROM_CONFIG = crossing(loader(None)._replace(starts=True))
_RUNS_LOADERS = FORGETS._replace(runs_loaders=True)


def _trainer(args: Slot, dataset: Slot, *others: Slot) -> LibraryCall:
    boundary = loader(dataset, *others)._replace(
        callbacks=(Callback(others[0], leading=1),), started_by=("train", "evaluate", "predict")
    )
    return crossing(boundary, Condition(args, option="dataloader_num_workers"))


_HUB, _HUB_STREAM = "datasets.Dataset", "datasets.IterableDataset"
_STORED = FORGETS._replace(returns=_HUB)
_DERIVED = _STORED._replace(keeps_receiver=True)
_STARTS = Boundary(Kind.PROCESS, starts=True)


def _in_parts(position: int | None) -> LibraryCall:
    count = Condition(Slot(position, "num_proc"), is_rare=True)
    return crossing(_STARTS, count)._replace(returns=_HUB)


_LAZY = STREAM._replace(keeps_receiver=True, returns=_HUB_STREAM)
_RESHAPING = (
    "__getitem__ shuffle shard skip take remove_columns rename_column rename_columns "
    "select_columns cast cast_column add_column"
)
_HUGGING_FACE: Table = {
    **each(
        "",
        "transformers.Trainer transformers.Seq2SeqTrainer trl.SFTTrainer trl.RewardTrainer",
        _trainer(
            Slot(1, "args"),
            Slot(3, "train_dataset"),
            Slot(2, "data_collator"),
            Slot(4, "eval_dataset"),
        ),
    ),
    # Its parameters have changed places between releases.
    "trl.DPOTrainer": _trainer(*keywords("args train_dataset data_collator eval_dataset")),
    f"{_HUB}().save_to_disk": _in_parts(3)._replace(returns=""),
    "datasets.load_dataset": _in_parts(None)._replace(
        variant=(Slot(None, "streaming"), _HUB_STREAM)
    ),
    "datasets.load_from_disk": _STORED,
    **each(f"{_HUB}.from_", "dict list pandas file", _STORED),
    **each(f"{_HUB}.from_", "csv text generator", _in_parts(5)),
    **each(f"{_HUB}.from_", "json parquet", _in_parts(None)),
    **each(
        "datasets.",
        "DatasetDict concatenate_datasets interleave_datasets",
        KEEPS._replace(returns=_HUB),
    ),
    **each(f"{_HUB}().", f"{_RESHAPING} select sort flatten train_test_split", _DERIVED),
    **each(
        f"{_HUB}().",
        "map filter",
        crossing(
            runs(Callback(Slot(0, "function"), leading=16), True, Pickler.DILL),
            Condition(Slot(None, "num_proc")),
        )._replace(keeps_receiver=True, returns=_HUB),
    ),
    **each(f"{_HUB}().", " ".join(SETS_TRANSFORM), STREAM._replace(returns=_HUB)),
    # The format takes the place of a transform.
    f"{_HUB}().with_format": _STORED,
    f"{_HUB}().to_iterable_dataset": FORGETS._replace(returns=_HUB_STREAM),
    _HUB_STREAM: FORGETS,
    f"{_HUB_STREAM}.from_generator": _LAZY._replace(keeps_receiver=False),
    **each(f"{_HUB_STREAM}().", f"{_RESHAPING} with_format map filter batch repeat", _LAZY),
    "transformers.DataCollatorForSeq2Seq": KEEPS,
    "accelerate.Accelerator().prepare": KEEPS,
    "accelerate.Accelerator().save": pickles(0, "obj"),
    "accelerate.utils.gather_object": pickles(0, "object"),
    # It asks for fork, and so takes any function.
    "accelerate.notebook_launcher": FORGETS,
}

_FIT = ("fit", "validate", "test", "predict")
_LEARNER = "fastai.Learner"
_LABEL, _TFMS = Slot(2, "label_func"), keywords("item_tfms batch_tfms")
_BLOCK = (*keywords("get_x get_y"), Slot(4, "item_tfms"), Slot(5, "batch_tfms"))
_TRAINING: Table = {
    TRAINER: crossing(
        Boundary(Kind.PROCESS, keywords("callbacks logger"), started_by=_FIT),
        *(Condition(slot, SPAWNING) for slot in STRATEGIES),
    ),
    **each(f"{TRAINER}().", " ".join(_FIT), _RUNS_LOADERS),
    "pytorch_lightning.cli.LightningCLI": _RUNS_LOADERS,
    **each("pytorch_lightning.tuner.Tuner().", "lr_find scale_batch_size", _RUNS_LOADERS),
    INSTANTIATE: crossing(
        loader(Slot(None, "dataset"), *_FUNCTIONS),
        *map(Condition, keywords("dataset collate_fn")),
        keeps=Keeps.ARGUMENTS,
    ),
    "timm.data.create_loader": crossing(loader(_DATA, Slot(None, "collate_fn"))),
    "timm.data.create_dataset": STREAM,
    "timm.data.create_transform": TRANSFORM,
    "mmengine.runner.Runner.from_cfg": FORGETS._replace(returns="mmengine.runner.Runner"),
    **each("mmengine.runner.Runner().", "train val test", _FROM_CONFIG),
    "detectron2.engine.launch": crossing(
        runs(Callback(Slot(0, "main_func"), Slot(5, "args")), starts=True)
    ),
    "detectron2.engine.DefaultTrainer": crossing(loader(None)._replace(started_by=("train",))),
    # They send their `mapper` with cloudpickle.
    **each(
        "detectron2.data.build_detection_",
        "train_loader test_loader",
        crossing(loader(_DATA, Slot(None, "collate_fn"))),
    ),
    **each("ultralytics.", "YOLO().train YOLO().val RTDETR().train RTDETR().val", _FROM_CONFIG),
    "fastai.DataBlock": crossing(loader(None, *_BLOCK)._replace(started_by=("summary",))),
    "fastai.ImageDataLoaders.from_name_func": crossing(loader(None, _LABEL, *_TFMS)),
    "fastai.ImageDataLoaders.from_path_func": crossing(
        loader(None, _LABEL, Slot(5, "item_tfms"), Slot(6, "batch_tfms"))
    ),
    **each(
        "fastai.ImageDataLoaders.",
        "from_folder from_df from_csv from_name_re",
        crossing(loader(None, *_TFMS)),
    ),
    **each("fastai.", "vision_learner cnn_learner unet_learner", KEEPS._replace(returns=_LEARNER)),
    **each(f"{_LEARNER}().", "fit fit_one_cycle fine_tune lr_find get_preds", _RUNS_LOADERS),
}

_PYG_LOADER = plain_loader(None, None, None)
assert _PYG_LOADER.boundary
_PIPELINE = STREAM._replace(keeps_receiver=True, returns="webdataset.WebDataset")
_PIPE = STREAM._replace(keeps_receiver=True, returns="torchdata.datapipes.iter.IterDataPipe")
_LOADING: Table = {
    # It puts its own `collate_fn` in the place of the given one.
    "torch_geometric.loader.DataLoader": _PYG_LOADER._replace(
        drops=("collate_fn",), boundary=_PYG_LOADER.boundary._replace(sends=(_DATA, _FUNCTIONS[1]))
    ),
    **each(
        "torch_geometric.loader.",
        "NeighborLoader LinkNeighborLoader",
        crossing(loader(Slot(0, "data"), Slot(None, "transform"), _FUNCTIONS[1]), _HAS_WORKERS),
    ),
    "torch_geometric.loader.HGTLoader": crossing(
        loader(Slot(0, "data"), Slot(4, "transform"), _FUNCTIONS[1]), _HAS_WORKERS
    ),
    **each("torch_geometric.data.", "Dataset InMemoryDataset", DATASET),
    "monai.data.DataLoader": plain_loader(1, None, None),
    "monai.data.ThreadDataLoader": crossing(loader(_DATA, *_FUNCTIONS), _HAS_WORKERS),
    **each("monai.data.", "Dataset CacheDataset", DATASET),
    "dgl.dataloading.GraphDataLoader": plain_loader(None, 1, None),
    "torchdata.stateful_dataloader.StatefulDataLoader": plain_loader(5, 6, 10),
    "torchdata.nodes.ParallelMapper": crossing(
        runs(Callback(Slot(1, "map_fn"), leading=1), starts=True),
        Condition(Slot(4, "method"), ("process",)),
    ),
    WEB_LOADER: crossing(
        loader(_DATA, Slot(6, "collate_fn"), Slot(10, "worker_init_fn")),
        Condition(Slot(5, "num_workers")),
    ),
}


_ENVIRONMENTS = crossing(
    Boundary(
        Kind.PROCESS, (Slot(0, "env_fns", each=True),), starts=True, pickler=Pickler.CLOUDPICKLE
    )
)
_JOBLIB_BACKENDS = {"joblib.Parallel": 1, "joblib.parallel_backend": 0, "joblib.parallel_config": 0}
_SCHEDULE = Callback(Slot(0, "function"), Slot(1, "args"), Slot(2, "kwargs"))
_POOLS: Table = {
    **each("", "gymnasium.vector.AsyncVectorEnv gym.vector.AsyncVectorEnv", _ENVIRONMENTS),
    "stable_baselines3.common.vec_env.SubprocVecEnv": _ENVIRONMENTS,
    "stable_baselines3.common.env_util.make_vec_env": crossing(
        _STARTS, Condition(Slot(7, "vec_env_cls"), ("SubprocVecEnv",))
    ),
    "gymnasium.make_vec": crossing(_STARTS, Condition(Slot(2, "vectorization_mode"), ("async",))),
    **each("gensim.models.", "LdaMulticore CoherenceModel().get_coherence", crossing(_STARTS)),
    "gensim.corpora.WikiCorpus": crossing(
        _STARTS._replace(sends=(Slot(None, "tokenizer_func"), Slot(None, "filter_articles")))
    ),
    "chainer.iterators.MultiprocessIterator": crossing(_STARTS._replace(sends=(_DATA,))),
    **each(
        "tensorpack.",
        "MultiProcessRunner MultiProcessRunnerZMQ",
        crossing(_STARTS._replace(sends=(Slot(0, "ds"),))),
    ),
    # Its default backend needs neither a main guard nor named functions.
    **{
        name: crossing(_STARTS, Condition(Slot(position, "backend"), ("multiprocessing",)))
        for name, position in _JOBLIB_BACKENDS.items()
    },
    "joblib.delayed": crossing(
        runs(Callback(Slot(0, "function"), leading=16))._replace(only_with=tuple(_JOBLIB_BACKENDS))
    ),
    "joblib.dump": pickles(0, "value"),
    "tqdm.contrib.concurrent.process_map": zipping("fn"),
    "mmengine.track_parallel_progress": crossing(runs(mapping("func", "tasks"), starts=True)),
    **processes("multiprocess", Pickler.DILL),
    "pathos.pools.ProcessPool": crossing(Boundary(Kind.PROCESS, starts=True, pickler=Pickler.DILL)),
    **each("pathos.pools.ProcessPool().", "map imap uimap amap", zipping("f", Pickler.DILL)),
    **each("p_tqdm.", "p_map p_umap p_imap p_uimap", zipping("function", Pickler.DILL)),
    "pebble.ProcessPool": crossing(runs(Callback(Slot(2, "initializer"), Slot(3, "initargs")))),
    "pebble.ProcessPool().schedule": crossing(runs(_SCHEDULE, starts=True)),
    "pebble.ProcessPool().map": zipping("function"),
    **each("", "dill.dump dill.dumps cloudpickle.dump cloudpickle.dumps", FORGETS),
}

CALLS = _HUGGING_FACE | _TRAINING | _LOADING | _POOLS


class Spelling(NamedTuple):
    """A boundary that is known by a keyword of its call, whichever library that is of."""

    keyword: str
    # For the call's last word.
    pattern: str
    boundary: Boundary
    # Whether an object that was lost track of may have it as a method.
    on_any_object: bool = False


# Keras 1 and 2.0 have the second.
_KERAS_FLAGS = keywords("use_multiprocessing pickle_safe")
_KERAS = Boundary(Kind.PROCESS, starts=True, only_if=tuple(map(Condition, _KERAS_FLAGS)))
_KERAS_DATA = (Slot(0, "x"), *keywords("generator validation_data"))
KERAS_SEQUENCE = r".*keras.*\.(Sequence|PyDataset)"
# The first that matches counts.
SPELLINGS = (
    *(
        Spelling(
            str(flag.keyword),
            "(fit|evaluate|predict)(_generator)?",
            _KERAS._replace(sends=_KERAS_DATA),
            on_any_object=True,
        )
        for flag in _KERAS_FLAGS
    ),
    Spelling(
        "executor",
        r"\w+",
        _STARTS._replace(only_if=(Condition(Slot(None, "executor"), ("ProcessPoolExecutor",)),)),
        on_any_object=True,
    ),
    Spelling("use_multiprocessing", r"[A-Z]\w*", _KERAS._replace(sends_result=True)),
    Spelling(
        "num_workers",
        r"(?i)\w*(loader|trainer)",
        loader(_DATA, *_FUNCTIONS, Slot(None, "batchify_fn"))._replace(
            starts=True, only_if=(_HAS_WORKERS,)
        ),
    ),
    *(
        Spelling(word, r"\w+", _STARTS._replace(only_if=(Condition(Slot(None, word)),)))
        for word in ("nprocs", "num_procs", "num_processes", "n_processes")
    ),
    Spelling(
        "num_workers",
        r"\w+",
        Boundary(Kind.PROCESS, (Slot(0, None),), only_if=(_HAS_WORKERS,), sends_receiver=True),
    ),
)

_CLASS = r"([\w.]+\.)?[A-Z]\w*"
FAMILIES: Table = {
    rf"torch_geometric\.datasets\.{_CLASS}": DATASET,
    rf"(torch_geometric|monai|pytorchvideo|mmcv|detectron2\.data)\.transforms\.{_CLASS}": TRANSFORM,
    rf"(albumentations|imgaug\.augmenters|kornia\.augmentation|torchio)\.{_CLASS}": TRANSFORM,
    r"detectron2\.data\.DatasetMapper": TRANSFORM,
    r"tensorpack\.(\w*Data|\w*Components?|DataFrom\w+)": KEEPS,
    # The methods of a loader run in the parent.
    r"webdataset\.WebLoader\(\)\..*": FORGETS,
    r"webdataset\..*": _PIPELINE,
    r"(torchdata|torch\.utils\.data)\.(datapipes\..*|(Iter|Map)DataPipe.*)": _PIPE,
    rf"(mm[a-z0-9]+\.datasets?|monai\.(data|apps)|timm\.data|dgl\.data)\.{_CLASS}Dataset": STREAM,
    r"(datasets\.(Iterable)?Dataset\(\)|joblib|pathos|pebble|multiprocess)\..*": FORGETS,
}
