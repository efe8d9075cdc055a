"""Library names, and the different spellings of one thing."""

# Never mistaken for a folder or a file inside one of the repository's packages.
WELL_KNOWN = frozenset(
    "torch torchvision torchaudio torchtext torch_ema torch_geometric numpy scipy pandas lmdb h5py "
    "cv2 PIL sklearn skimage matplotlib tqdm yaml pytorch_lightning lightning albumentations timm "
    "transformers tensorflow tensorboard tensorboardX wandb apex monai six joblib".split()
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
    "concurrent.futures.process": "concurrent.futures",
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
    "lightning.Trainer": "pytorch_lightning.Trainer",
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
