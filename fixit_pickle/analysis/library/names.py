"""Library names, and the different spellings of one thing."""

# Never mistaken for a folder or a file inside one of the repository's packages.
WELL_KNOWN = frozenset(
    "torch torchvision torchaudio torchtext torch_ema torch_geometric numpy scipy pandas lmdb h5py "
    "cv2 PIL sklearn skimage matplotlib tqdm yaml pytorch_lightning lightning albumentations timm "
    "transformers tensorflow tensorboard tensorboardX wandb apex monai six joblib "
    "hydra webdataset accelerate gym gymnasium".split()
)

# A prefix is replaced wherever it occurs, so `a.b` also covers `a.b.c`.
ALIASES = {
    "torch.multiprocessing": "multiprocessing",
    "multiprocessing.get_context()": "multiprocessing",
    "multiprocessing.pool.Pool": "multiprocessing.Pool",
    "multiprocessing.context.Process": "multiprocessing.Process",
    "multiprocessing.context.SpawnProcess": "multiprocessing.Process",
    "multiprocessing.process.BaseProcess": "multiprocessing.Process",
    "multiprocessing.spawn.spawn": "multiprocessing.spawn",
    "multiprocessing.start_processes": "multiprocessing.spawn",
    "multiprocessing.spawn.start_processes": "multiprocessing.spawn",
    "multiprocess.get_context()": "multiprocess",
    "concurrent.futures.process": "concurrent.futures",
    "concurrent.futures.thread": "concurrent.futures",
    "torch.utils.data.dataloader": "torch.utils.data",
    "torch.utils.data.dataset": "torch.utils.data",
    "torch.serialization.save": "torch.save",
    "torch.serialization.load": "torch.load",
    "torch.nn.modules": "torch.nn",
    "torch.nn.module": "torch.nn",
    "torch.nn.parallel.data_parallel.DataParallel": "torch.nn.DataParallel",
    "torch.nn.parallel.DataParallel": "torch.nn.DataParallel",
    "torch.nn.parallel.distributed": "torch.nn.parallel",
    "torch_ema.ema": "torch_ema",
    "torch_geometric.data.DataLoader": "torch_geometric.loader.DataLoader",
    "lightning.pytorch": "pytorch_lightning",
    **{
        f"lightning.{name}": f"pytorch_lightning.{name}"
        for name in ("Trainer", "LightningModule", "LightningDataModule", "Callback")
    },
    # Inner modules whose names the package offers too.
    **{
        f"{package}.{inner}": package
        for package, inners in {
            "pytorch_lightning": "core module lightning datamodule trainer",
            "transformers": "trainer trainer_seq2seq training_args",
            "datasets": "arrow_dataset iterable_dataset dataset_dict load combine",
            "trl": "trainer sft_trainer dpo_trainer reward_trainer",
            "torch_geometric.loader": "dataloader neighbor_loader link_neighbor_loader hgt_loader",
            "torch_geometric.data": "dataset in_memory_dataset",
            "torch.distributed": "distributed_c10d",
            "webdataset": "compat",
            "joblib": "parallel",
            "tensorboardX": "writer",
            "tqdm": "std",
            "timm.data": "loader dataset_factory",
            "detectron2.data": "build dataset_mapper",
            "detectron2.engine": "defaults",
            "mmengine.runner": "runner",
            "monai.data": "dataloader dataset thread_buffer",
            "gymnasium.vector": "async_vector_env",
            "gym.vector": "async_vector_env",
            "stable_baselines3.common.vec_env": "subproc_vec_env",
            "fastai": "all basics vision data text block learner",
            "gensim.corpora": "wikicorpus",
            "gensim.models": "ldamulticore coherencemodel",
            "chainer.iterators": "multiprocess_iterator",
            "tensorpack": "dataflow base common image parallel prefetch raw",
            "multiprocess": "pool",
            "torch.utils.tensorboard": "writer",
        }.items()
        for inner in inners.split()
    },
    "stable_baselines.common.vec_env": "stable_baselines3.common.vec_env",
    "tensorpack.PrefetchData": "tensorpack.MultiProcessRunner",
    "tensorpack.MultiProcessPrefetchData": "tensorpack.MultiProcessRunner",
    "tensorpack.PrefetchDataZMQ": "tensorpack.MultiProcessRunnerZMQ",
    "hydra.utils.call": "hydra.utils.instantiate",
    "pathos.multiprocessing": "pathos.pools",
    "pathos.pools.ProcessingPool": "pathos.pools.ProcessPool",
    "pathos.pools.Pool": "multiprocess.Pool",
    "sklearn.externals.joblib": "joblib",
    **dict.fromkeys(
        ("mmcv.track_parallel_progress", "mmengine.utils.track_parallel_progress"),
        "mmengine.track_parallel_progress",
    ),
    "anndata.read": "anndata.read_h5ad",
    "scanpy.read_h5ad": "anndata.read_h5ad",
    "safetensors.torch.safe_open": "safetensors.safe_open",
    "boto3.session.Session": "boto3.Session",
    "lmdb.Environment": "lmdb.open",
    "io.open": "builtins.open",
    "cPickle": "pickle",
    "_pickle": "pickle",
    "six.moves.cPickle": "pickle",
    "tqdm.auto": "tqdm",
    "tqdm.notebook": "tqdm",
    "tqdm.autonotebook": "tqdm",
    "tqdm.tqdm_notebook": "tqdm.tqdm",
}
