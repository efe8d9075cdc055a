"""What goes to workers through frameworks, unknown libraries and Python's own containers."""

import pytest

from support.programs import assert_repaired, output_of
from support.trees import assert_declined, assert_untouched, findings, rewrite
from support.workers import with_worker

LOADER = "from torch.utils.data import DataLoader\n"


def in_function(imports, *lines):
    return "\n    ".join([f"{LOADER}{imports}\ndef main(n, cfg, other):", *lines]) + "\n"


SENT = {
    "unknown library": ("import acme", "DataLoader(acme.wrap(lambda x: x), num_workers=n)"),
    "options that a decorator supplies": (
        "import hydra\n@hydra.main()\ndef run(cfg=None):\n    main(0, {**cfg.loader}, 0)\nrun()",
        "DataLoader([], collate_fn=lambda x: x, **cfg)",
    ),
    "a count of which nothing is known": (
        "def count(): raise NotImplementedError",
        "DataLoader([], collate_fn=lambda x: x, num_workers=count())",
    ),
    "options of which nothing is known": (
        "def options(): raise NotImplementedError",
        "DataLoader([], collate_fn=lambda x: x, **options())",
    ),
    "a field of a frozen class": (
        "class Rows:\n    def __init__(self, f): object.__setattr__(self, 'f', f)",
        "DataLoader(Rows(lambda x: x), num_workers=n)",
    ),
    "an attribute that a base class sets": (
        "class Box:\n    def __init__(self, f): super().__setattr__('f', f)",
        "DataLoader([], collate_fn=Box(lambda x: x).f, num_workers=n)",
    ),
    "a dataset of an unknown library": (
        "import acme\nclass Rows(acme.WrapperDataset):\n    def __init__(self, f): self.f = f",
        "acme.fit(Rows(lambda x: x))",
    ),
    "a Trainer that flags configure": (
        "import lightning as L\nclass Net(L.LightningModule):\n"
        "    def __init__(self, f): self.f = f",
        "L.Trainer.from_argparse_args(cfg).fit(Net(lambda x: x))",
    ),
    "a Trainer of Lightning 1 with several devices": (
        "import lightning as L\nclass Net(L.LightningModule):\n"
        "    def __init__(self, f): self.f = f",
        "L.Trainer(gpus=n).fit(Net(lambda x: x))",
    ),
    "the object of an unknown method that has workers": (
        "import acme",
        "acme.Rows(range(3), load=lambda x: x).parallel(batch_size=2, num_workers=n)",
    ),
    "a transform of an unknown library's dataset": (
        "import acme\nclass Rows(acme.ArrayDataset): pass",
        "DataLoader(Rows().transform(lambda x: x), num_workers=n)",
    ),
    "what extends an unknown library, in an object of it": (
        "import acme\nclass Files(acme.Source):\n    def __init__(self, f): self.f = f",
        "DataLoader([acme.Reader(Files(lambda x: x))], num_workers=n)",
    ),
    "unknown chain": (
        "import acme",
        "DataLoader(acme.Rows().then(lambda x: x).cut(2), num_workers=n)",
    ),
    "unknown loader": (
        "import acme",
        "acme.BatchLoader([], collate_fn=lambda x: x, num_workers=n)",
    ),
    "transform handed to an unknown library": (
        "import acme, torchvision.transforms as T",
        "acme.fit(T.Compose([T.Lambda(lambda x: x)]))",
    ),
    "transform that eval picks": (
        "import torchvision.transforms as T",
        "plain = T.Compose([lambda x: x])",
        "DataLoader(other(eval(cfg)), num_workers=n)",
    ),
    "with_transform": (
        "import datasets",
        "rows = datasets.load_dataset('a')['train'].with_transform(lambda x: x).shuffle()",
        "DataLoader(rows, num_workers=n)",
    ),
    "set_transform": ("", "other.set_transform(lambda x: x)", "DataLoader(cfg, num_workers=n)"),
    "streaming map": (
        "from datasets import load_dataset",
        "DataLoader(load_dataset('a', streaming=True).map(lambda x: x), num_workers=n)",
    ),
    "Trainer": ("import transformers", "transformers.Trainer(cfg, other, lambda x: x)"),
    "hydra": ("import hydra", "hydra.utils.instantiate(cfg, collate_fn=lambda x: x)"),
    "long webdataset chain": (
        "import webdataset as wds",
        "rows = wds.WebDataset('a').select(lambda x: x).shuffle(1).decode().rename().to_tuple()",
        "wds.WebLoader(rows.batched(2).with_epoch(1), num_workers=n)",
    ),
    "fastai": ("from fastai.vision.all import *", "DataBlock(get_y=lambda x: x)"),
    "pebble": ("import pebble", "pebble.ProcessPool().schedule(lambda: 0)"),
    "joblib's multiprocessing backend": (
        "from joblib import Parallel, delayed",
        "Parallel(2, backend='multiprocessing')(delayed(lambda x: x)(i) for i in cfg)",
    ),
    "collate function among the options of an unknown call": (
        "import acme",
        "cfg['collate_fn'] = lambda x: x",
        "acme.fit(**cfg)",
    ),
    "subclass of an unknown class": (
        "import acme\nclass Rows(acme.Rows):\n    pass",
        "DataLoader(Rows([lambda x: x for _ in cfg]), num_workers=n)",
    ),
    "pool on an ExitStack": (
        "import contextlib, multiprocessing",
        "with contextlib.ExitStack() as stack:",
        "    stack.enter_context(multiprocessing.Pool()).map(lambda x: x, cfg)",
    ),
    "class that an assertion names": (
        "class Rows:\n    def __init__(self):\n        self.f = lambda: 0",
        "assert isinstance(cfg, Rows)",
        "DataLoader(cfg, num_workers=n)",
    ),
    "pipe": ("import multiprocessing as mp", "a, b = mp.Pipe()", "a.send(lambda: 0)"),
    "run_in_executor": (
        "import asyncio, concurrent.futures as cf",
        "asyncio.get_event_loop().run_in_executor(cf.ProcessPoolExecutor(), lambda: 0)",
    ),
}
STAYS = {
    "a Trainer of Lightning 1 with one device, or a strategy": (
        "import lightning as L\nclass Net(L.LightningModule):\n"
        "    def __init__(self, f): self.f = f",
        "L.Trainer(gpus=1).fit(Net(lambda x: x))",
        "L.Trainer(gpus=n, strategy='ddp')",
    ),
    "sort key": (
        "import natsort",
        "DataLoader(natsort.natsorted(cfg, key=lambda x: x), num_workers=n)",
    ),
    "pandas": (
        "import pandas",
        "DataLoader(pandas.read_csv(cfg).apply(lambda x: x), num_workers=n)",
    ),
    "stored map": (
        "from datasets import load_dataset",
        "DataLoader(load_dataset('a').map(lambda x: x, num_proc=n), num_workers=n)",
    ),
    "Trainer without workers": (
        "from transformers import Trainer, TrainingArguments",
        "Trainer(cfg, TrainingArguments('out'), lambda x: x)",
    ),
    "transform that is only called": (
        "import torchvision.transforms as T",
        "T.Lambda(lambda x: x)(cfg)",
    ),
    "is_valid_file": (
        "from torchvision.datasets import ImageFolder",
        "DataLoader(ImageFolder(cfg, is_valid_file=lambda x: x), num_workers=n)",
    ),
    "a loader's own map": (
        "import webdataset as wds",
        "wds.WebLoader(cfg, num_workers=n).map(lambda x: x)",
    ),
    "collate function of a loader without workers": (
        "",
        "DataLoader(cfg, **{'collate_fn': lambda x: x})",
    ),
    "result of an inherited method": (
        "import acme\nclass Job(acme.Job):\n    def __init__(self):\n        self.f = lambda: 0",
        "DataLoader(Job().rows(), num_workers=n)",
    ),
    "cloudpickle": ("import gymnasium", "gymnasium.vector.AsyncVectorEnv([lambda: cfg])"),
    "joblib": ("import joblib", "joblib.Parallel(2)(joblib.delayed(lambda x: x)(i) for i in cfg)"),
    "dill": ("import torch, dill", "torch.save(lambda: 0, cfg, pickle_module=dill)"),
    "threads": ("import asyncio", "asyncio.get_event_loop().run_in_executor(None, lambda: 0)"),
}


@pytest.mark.parametrize("parts", SENT.values(), ids=SENT)
def test_the_lambda_is_found(parts):
    assert [each.fixable for each in findings(in_function(*parts), "local-callable")] == [True]


@pytest.mark.parametrize("parts", STAYS.values(), ids=STAYS)
def test_the_lambda_is_fine(parts):
    assert_untouched(in_function(*parts), "local-callable", "lazy-handle", "stored-value")


@pytest.mark.parametrize(
    "code",
    [
        "import gymnasium\ngymnasium.vector.AsyncVectorEnv([])",
        "import datasets\ndatasets.load_dataset('a').map(str, num_proc=2)",
        "import timm.data\nlist(timm.data.create_loader([], 1, 1))",
        "import lightning as L\nL.Trainer(strategy='ddp_spawn').fit(None)",
        "from mmengine.runner import Runner\nRunner.from_cfg({}).train()",
        "import acme\nacme.Trainer([], num_workers=2).train()",
        "from ultralytics import YOLO\nmodel = YOLO('a')\nmodel.train(data='b')",
        "from gensim.models.ldamulticore import LdaMulticore\nLdaMulticore([])",
        "from gensim.corpora import WikiCorpus\nWikiCorpus('a.xml.bz2')",
        "import acme\nacme.fit([], num_processes=4)",
        "import acme, concurrent.futures as c\nacme.load().fit(executor=c.ProcessPoolExecutor())",
        "import gymnasium\ngymnasium.make_vec('a', 2, 'async')",
        "from chainer import iterators\niterators.MultiprocessIterator([], 1)",
        "from stable_baselines3.common import env_util, vec_env\n"
        "env_util.make_vec_env('a', vec_env_cls=vec_env.SubprocVecEnv)",
    ],
)
def test_a_script_needs_a_guard(code):
    assert [each.fixable for each in findings(code, "main-guard")] == [True]


@pytest.mark.parametrize(
    "code",
    [
        "import datasets\ndatasets.load_dataset('a').map(str)",
        "import joblib\njoblib.Parallel(2)([])",
        "import acme, concurrent.futures as c\nacme.load().fit(executor=c.ThreadPoolExecutor())",
        "import gymnasium\ngymnasium.make_vec('a', 2)",
        "import transformers as t\nt.Trainer(None, t.TrainingArguments('out')).train()",
    ],
)
def test_a_script_needs_none(code):
    assert_untouched(code, "main-guard")


@pytest.mark.parametrize(
    "table",
    [
        "{Step(lambda: 1): 0}",
        "dict(zip([Step(lambda: 1)], 'a'))",
        "dict(zip('a', [Step(lambda: 1)]))",
        "list(enumerate([Step(lambda: 1)]))",
        "list({Step(lambda: 1): 0}.items())",
        "dict.fromkeys([Step(lambda: 1)])",
    ],
)
def test_containers(table):
    head = (
        "from worker import in_worker\nclass Step:\n"
        "    def __init__(self, f):\n        self.f = f\n"
    )
    assert_repaired(with_worker(f"{head}if __name__ == '__main__':\n    in_worker(len, {table})\n"))


HYPERPARAMETERS = f"""{LOADER}import lightning as L
class Net(L.LightningModule):
    def __init__(self, collate):
        self.save_hyperparameters(%s)
        self.collate = collate
    def train_dataloader(self):
        return DataLoader([], num_workers=2, collate_fn=self.collate)
net = Net(lambda rows: rows)
"""


def test_a_lambda_is_kept_out_of_lightnings_checkpoints():
    assert_declined(HYPERPARAMETERS % "", "local-callable", 'ignore=["collate"]')
    [finding] = findings(HYPERPARAMETERS % "ignore=['collate']", "local-callable")
    assert finding.fixable


def test_a_global_that_is_set_through_globals():
    script = """
        from worker import in_worker
        size = None
        def read():
            return size
        def main():
            globals()["size"] = 3
            in_worker(read)
        if __name__ == "__main__":
            main()
    """
    assert_repaired(with_worker(script))


def test_a_global_that_a_helper_sets_before_the_pool_of_a_library_function():
    library = """
        import multiprocessing
        def read(_):
            return size
        def configure(n):
            global size
            size = n
        def run(n):
            configure(n)
            return multiprocessing.Pool(1).map(read, [0])
    """
    assert [each.fixable for each in findings({"lib.py": library}, "spawn-hazard")] == [True]


def test_two_processes_that_are_kept_on_the_object_that_they_run():
    script = """
        from multiprocessing import Process
        class Saver:
            def work(self):
                print("saved", flush=True)
            def __enter__(self):
                self.first = Process(target=self.work)
                self.first.start()
                self.first.join()
                self.second = Process(target=self.work)
                self.second.start()
            def __exit__(self, *error):
                self.second.join()
        if __name__ == "__main__":
            with Saver():
                pass
    """
    assert_repaired(script)


def test_a_queue_for_threads_is_not_sent_where_processes_get_their_own():
    script = """
        import multiprocessing, queue
        class Feeder:
            def start(self, use_processes):
                if use_processes:
                    self.queue = multiprocessing.Queue()
                else:
                    self.queue = queue.Queue()
                multiprocessing.Process(target=self.fill).start()
            def fill(self):
                self.queue.put(1)
    """
    assert_untouched(script, "lazy-handle")


@pytest.mark.parametrize(
    "definition", ['Row = collections.namedtuple("Row", "x")', "class Row:\n        pass"]
)
def test_a_class_that_a_script_defines_only_to_load_a_file(definition):
    head = f"import collections, pickle\n{LOADER}if __name__ == '__main__':\n    {definition}\n"
    write = "row = Row(*[1] * hasattr(Row, 'x'))\n    pickle.dump([row], open('rows', 'wb'))"
    read = (
        "rows = pickle.load(open('rows', 'rb'))\n"
        "    print(list(DataLoader(rows, num_workers=1, collate_fn=len)))"
    )
    files = {"train.py": f"{head}    {read}\n", "make.py": f"{head}    {write}\n"}
    assert_repaired(files, "local-callable", setup=["make.py"])


def test_the_run_of_a_mixin_is_worker_code_whichever_class_is_met_first():
    script = """
        import multiprocessing
        class Runs:
            def run(self):
                print(size, flush=True)
        class Plain(Runs):
            pass
        class Job(Runs, multiprocessing.Process):
            pass
        if __name__ == "__main__":
            multiprocessing.Process(target=id, args=(Plain(),))
            size = 3
            job = Job()
            job.start()
            job.join()
    """
    assert_repaired(script)


def test_a_loader_that_comes_through_two_star_imports():
    files = {
        "common.py": "from torch.utils.data import *\n",
        "train.py": "from common import *\nprint(list(DataLoader(range(2), num_workers=1)))\n",
    }
    assert_repaired(files, "main-guard")


@pytest.mark.parametrize(("path", "count"), [("augment.py", 1), ("transformer.py", 0)])
def test_a_transform_that_only_other_projects_use(path, count):
    code = "class Flip:\n    def __init__(self, pick=lambda x: x):\n        self.pick = pick\n"
    code += "    def __call__(self, x):\n        return self.pick(x)\n"
    assert len(findings({path: code}, "local-callable")) == count


@pytest.mark.parametrize(("call", "count"), [("cond", 0), ("while_loop", 0), ("Wrapper", 1)])
def test_control_flow_of_a_graph_library_uses_its_functions_up(call, count):
    code = f"import graphs, pickle\npickle.dumps(graphs.{call}(True, lambda: 1))\n"
    assert len(findings(code, "local-callable")) == count


def test_such_a_transform_may_inherit_its_call_and_keep_a_cache():
    base = "class Base:\n    def __call__(self, x):\n        return self.apply(x)\n"
    code = """
        import functools
        from base import Base
        class Echo(Base):
            def __init__(self, size=4):
                self.__load = functools.lru_cache(maxsize=size)(Echo.__load)
            @staticmethod
            def __load(x):
                return x * 2
            def apply(self, x):
                return self.__load(x)
    """
    files = {"base.py": base, "augment.py": code}
    use = """-c "import augment as a, multiprocessing as m; print(m.Pool(1).map(a.Echo(), [3]))" """
    assert output_of(rewrite(files), "spawn", [use]) == "[6]\n"


def test_a_transform_that_asserts_a_plain_function():
    transforms = """
        import types
        class Lambda:
            def __init__(self, lambd):
                assert isinstance(lambd, types.LambdaType)
                self.lambd = lambd
            def __call__(self, x):
                return self.lambd(x)
    """
    script = """
        from transforms import Lambda
        from worker import in_worker
        def main(mean):
            in_worker(Lambda(lambda x: x - mean), 5)
            in_worker(Lambda(lambda x: x * mean), 5)
        if __name__ == "__main__":
            main(2)
    """
    after = assert_repaired(with_worker(script, transforms=transforms))
    assert "assert callable(lambd)" in after["transforms.py"]


def test_a_global_that_a_method_sets_before_it_calls_the_one_with_the_pool():
    script = """
        from concurrent.futures import ProcessPoolExecutor
        class Scaler:
            def fit(self):
                return 2
        class Search:
            def fit(self, size):
                global _size
                _size = size
                return self.in_parallel()
            def score(self, _):
                return _size * Scaler().fit()
            def in_parallel(self):
                with ProcessPoolExecutor(1) as pool:
                    return list(pool.map(self.score, [0]))
        if __name__ == "__main__":
            print(Search().fit(3))
    """
    assert_repaired(script)


def test_a_queue_and_an_event_that_only_the_worker_uses():
    script = """
        import multiprocessing, queue, threading
        class Job(multiprocessing.Process):
            def __init__(self):
                super().__init__()
                self.items, self.done = queue.Queue(), threading.Event()
            def run(self):
                self.items.put(1)
                self.done.set()
                print(self.items.get(), self.done.is_set(), flush=True)
        if __name__ == "__main__":
            job = Job()
            job.start()
            job.join()
    """
    assert_repaired(script)
    filled = script.replace("job.start()", "job.items.put(0); job.done.set(); job.start()")
    assert_declined(filled, "lazy-handle", "would lack")


def test_a_database_that_several_processes_write_to():
    script = """
        import lmdb
        from multiprocessing import Process
        def write(env, key):
            with env.begin(write=True) as txn:
                txn.put(key, key)
        def main():
            env = lmdb.open("db", map_size=2**20)
            jobs = [Process(target=write, args=(env, key)) for key in (b"a", b"b")]
            for job in jobs:
                job.start()
            for job in jobs:
                job.join()
            print(list(env.begin().cursor()))
        if __name__ == "__main__":
            main()
    """
    assert_repaired(script)
    assert_declined(script.replace("map_size=2**20", "lock=False"), "lazy-handle", "written to")


@pytest.mark.parametrize(
    ("path", "head", "count"), [("test_a.py", "pytest", 0), ("test.py", "os", 1)]
)
def test_a_dataset_that_a_unit_test_makes_for_itself(path, head, count):
    code = f"import {head}, acme, torch\ndef test():\n    class Rows(torch.utils.data.Dataset):\n"
    code += "        pass\n    acme.fit(Rows())\n"
    assert len(findings({path: code}, "local-callable")) == count


@pytest.mark.parametrize("given", ["rows", "Subset(rows, [0])", "ConcatDataset([rows])"])
def test_a_dataset_whose_module_is_imported_by_name(given):
    files = {
        "sets/rows.py": """
            from torch.utils.data import Dataset
            class Rows(Dataset):
                def __init__(self):
                    self.read = lambda x: x
            """,
        "train.py": f"""
            from torch.utils.data import ConcatDataset, DataLoader, Subset
            def load(key):
                name = {{"a": "Rows", "b": "Others"}}[key]
                rows = getattr(__import__(f"sets.{{name.lower()}}", fromlist=[name]), name)()
                return DataLoader({given}, num_workers=2)
            """,
    }
    assert [each.place.path for each in findings(files, "local-callable")] == ["sets/rows.py"]


@pytest.mark.parametrize("package", ["stable_baselines", "stable_baselines3"])
def test_a_vector_environment_starts_processes(package):
    program = f"from {package}.common.vec_env import SubprocVecEnv\nSubprocVecEnv([lambda: 0])\n"
    assert [each.rule for each in findings(program)] == ["main-guard"]


SAMPLES = """
from collections import defaultdict
from torch.utils.data import DataLoader, Dataset
class Rows(Dataset):
    def __len__(self):
        return 2
    def __getitem__(self, index):
        sample = {{}}
        sample["counts"] = defaultdict(lambda: 0)
        return {}
if __name__ == "__main__":
    print([sorted(each) for each in DataLoader(Rows(), batch_size=None, num_workers=1)])
"""


def test_a_sample_is_pickled_on_its_way_back():
    after = rewrite(SAMPLES.format("sample"), "local-callable")
    assert output_of(after, "fork") == "[['counts'], ['counts']]\n"
    assert_untouched(SAMPLES.format("[index]"), "local-callable")


def test_a_collate_function_that_is_made_for_callers_out_of_sight():
    maker = "def make():\n    def collate_fn(rows):\n        return rows\n    return collate_fn\n"
    assert [each.fixable for each in findings(maker)] == [True]
    assert_untouched(maker + "print(make()([1]))\n")


def test_the_root_of_a_pytables_file_is_tied_to_it():
    init = "(Dataset):\n    def __init__(self):\n        self.a = tables.open_file('a').root"
    program = "import tables" + SAMPLES.format("0").replace("(Dataset):", init)
    assert [each.fixable for each in findings(program, "lazy-handle")] == [False]


LIGHTNING = f"import lightning as L\n{LOADER}"
MODULE = """
class Data(L.LightningDataModule):
    def __init__(self, step):
        {}
    def join(self, rows):
        return rows
    def train_dataloader(self):
        return DataLoader([], collate_fn={}, num_workers=1)
"""


@pytest.mark.parametrize(
    "program",
    [
        LIGHTNING
        + MODULE.format("self.save_hyperparameters()", "self.hparams.step")
        + "data = Data(lambda x: x)",
        LIGHTNING
        + MODULE.format("pass", "self.join")
        + "L.Trainer(callbacks=[L.pytorch.callbacks.LambdaCallback(on_fit_end=lambda *a: 1)])",
        in_function(
            "import timm",
            "steps = timm.data.create_transform(8)",
            "steps.transforms.append(lambda x: x)",
            "DataLoader(other(steps), collate_fn=steps, num_workers=n)",
        ),
        in_function(
            "import transformers as T",
            "net = T.T5Model(cfg)",
            "net.get_input_embeddings().register_forward_hook(lambda *a: None)",
            "DataLoader([], collate_fn=T.DataCollatorForSeq2Seq(other, net), num_workers=n)",
        ),
        in_function(
            "import hydra\nclass Scale:\n    def __init__(self): self.f = lambda x: x\n"
            "    def __call__(self, x): return self.f(x)",
            "DataLoader(hydra.utils.instantiate(cfg.data), num_workers=n)",
        ),
    ],
    ids=["hparams", "callback", "timm's transform", "collator's model", "named by a config"],
)
def test_what_a_framework_takes_along(program):
    assert len(findings(program, "local-callable")) == 1


@pytest.mark.parametrize(
    "start",
    [
        "import datasets\ndatasets.load_dataset('a', num_proc=2)",
        "import datasets\ndatasets.load_from_disk('a').save_to_disk('b', num_proc=2)",
        "import webdataset\nlist(webdataset.WebLoader([], num_workers=1).unbatched().batched(2))",
        "from lightning.pytorch.cli import LightningCLI\n"
        + LIGHTNING
        + MODULE.format("pass", "None")
        + "LightningCLI(None, Data)",
    ],
)
def test_what_starts_a_frameworks_workers(start):
    assert len(findings(start, "main-guard")) == 1


@pytest.mark.parametrize(
    ("top", "start"),
    [
        (
            f"import datasets\n{LOADER}def prepare(rows):\n    return size",
            "rows = datasets.load_from_disk('a'); rows.set_transform(prepare); "
            "list(DataLoader(rows, num_workers=1))",
        ),
        (
            "import gymnasium as gym\nfrom envs import Walk\nimport envs",
            "envs.size = 2; gym.vector.AsyncVectorEnv([lambda: Walk()])",
        ),
    ],
)
def test_a_framework_runs_code_that_reads_a_global(top, start):
    files = {
        "train.py": f"{top}\nif __name__ == '__main__':\n    size = 2\n    {start}\n",
        "envs.py": "import gym\nsize = 1\nclass Walk(gym.Env):\n    def step(self): return size\n",
    }
    assert [each.fixable for each in findings(files, "spawn-hazard")] == [True]


def test_a_registration_stays_above_a_new_guard():
    program = "import gymnasium as gym\ngym.register('Walk-v0', 'envs:Walk')\n"
    program += "gym.vector.AsyncVectorEnv([lambda: gym.make('Walk-v0')])\n"
    assert "\ngym.register(" in rewrite(program, "main-guard")["train.py"]


@pytest.mark.parametrize(
    ("made", "member", "bound"),
    [
        ("lightning.Trainer()", "current_epoch", "(_collate_fn, tool)"),
        ("accelerate.Accelerator()", "mixed_precision", "(_collate_fn, tool.mixed_precision)"),
    ],
)
def test_a_member_is_read_early_only_if_it_is_fixed(made, member, bound):
    top = "import accelerate, lightning\ndef make(tool):\n    return DataLoader([], num_workers=1, "
    top += f"collate_fn=lambda rows: tool.{member})"
    program = in_function(top, f"tool = {made}", "tool.fit(other, make(tool))")
    assert bound in rewrite(program, "local-callable")["train.py"]


def test_a_tests_own_class_is_not_what_the_package_pickles():
    files = {
        "store.py": "import pickle\nclass Base:\n    def save(self):\n        pickle.dumps(self)\n",
        "test_base.py": "import pytest, store\ndef test_it():\n    class Own(store.Base):\n"
        "        pass\n    Own().save()\n",
    }
    assert_untouched(files, "local-callable")
    assert findings({"store.py": files["store.py"], "use.py": files["test_base.py"]})
