import pytest

from support.programs import assert_repaired
from support.trees import assert_declined, assert_untouched, findings
from support.workers import guarded, with_worker

RULE = "spawn-hazard"


READ = "def read():\n    return size\n"

REPAIRED = {
    "counter that workers go on from": guarded(
        "n = 0\ndef count():\n    global n\n    n += 1\n    return n\n", "n = 5\nin_worker(count)"
    ),
    "class attribute": guarded(
        "class Reader:\n    size = 1\n    def __call__(self):\n        return self.size\n",
        "Reader.size = 2\nin_worker(Reader())",
    ),
    "read from a file": guarded(
        READ, "with open('worker.py') as f:\n    size = len(f.read())\nin_worker(read)"
    ),
    "listing of a folder that the script makes": guarded(
        "import os\n" + READ,
        "os.makedirs('out', exist_ok=True)\nsize = len(os.listdir('out'))\nin_worker(read)",
    ),
    "method that is patched": guarded(
        "class A:\n    def __call__(self):\n        pass\ndef one(self):\n    return 1\n",
        "A.__call__ = one\nin_worker(A())",
    ),
    "reassigned": guarded(
        "size = 1\n" + READ, "print('go', flush=True)\nsize = 2\nin_worker(read)"
    ),
    "imported": guarded("def read():\n    return math.pi\n", "import math\nin_worker(read)"),
    "helper under the guard": guarded(
        "def read():\n    return helper()\n", "def helper():\n    return 3\nin_worker(read)"
    ),
    "another module's attribute": guarded(
        "import config\ndef read():\n    return config.size\n",
        "config.size = 2\nin_worker(read)",
        config="size = 1\n",
    ),
    "identity with a string": guarded(
        """
        class Reader:
            def __init__(self, split):
                self.split = split
            def __call__(self):
                return self.split is 'train', self.split is not 'train'
        """,
        "in_worker(Reader('train'))",
    ),
}


@pytest.mark.parametrize("files", REPAIRED.values(), ids=REPAIRED)
def test_prints_the_same_under_spawn(files):
    assert_repaired(files, RULE)


def test_each_script_that_sets_a_shared_global_is_reported():
    files = guarded(
        "import config\n", "config.size = 2\nin_worker(config.read)", config="size = 1\n" + READ
    )
    files["other.py"] = files["train.py"]
    assert [f.place.path for f in findings(files, RULE)] == ["other.py", "train.py"]


def test_a_global_of_a_function_under_the_guard_is_reported_once():
    main = """
        import os
        for size in (os.getpid(), 2):
            def read():
                return size
            in_worker(read)
        """
    files = guarded("", main)
    assert len(findings(files, RULE) + findings(files, "local-callable")) == 1


UNTOUCHED = {
    "flag that no receiver of the flags looks at": guarded(
        """
        import argparse, os
        flags = argparse.Namespace(width=1, seed=0)
        def width_of(given):
            return given.width
        def read():
            return width_of(flags)
        """,
        "flags.seed = os.getpid()\nin_worker(read)",
    ),
    "another setting changes through a method": guarded(
        """
        class Settings:
            size = 1
            def set(self, key, value):
                setattr(self, key, value)
        opt = Settings()
        def read():
            return opt.size
        """,
        "opt.set('rate', 2)\nin_worker(read)",
    ),
    "seeded draw and sorted set at import": guarded(
        "import random\nrandom.seed(0)\nsize = random.random(), sorted(list(set('ab')))\n" + READ,
        "in_worker(read)",
    ),
    "set by the worker itself": guarded(
        READ + "def work():\n    global size\n    size = 2\n    return read()\n", "in_worker(work)"
    ),
    "changed after the workers": guarded("size = 1\n" + READ, "in_worker(read)\nsize = 2"),
    "another attribute changes": guarded(
        "import types\nopt = types.SimpleNamespace(a=1)\ndef read():\n    return opt.a\n",
        "opt.b = 2\nin_worker(read)",
    ),
    "read only by __init__": guarded(
        "class Reader:\n    def __init__(self):\n        self.size = size\n",
        "size = 2\nin_worker(repr, Reader())",
    ),
    "fork where it exists": guarded(
        "import multiprocessing as mp, sys\n",
        "if sys.platform == 'linux':\n    mp.set_start_method('fork')",
    ),
    "array in memory": guarded(
        "import numpy as np\n", "in_worker(len, np.load('a.npy', mmap_mode=None))"
    ),
}


@pytest.mark.parametrize("files", UNTOUCHED.values(), ids=UNTOUCHED)
def test_leaves_alone(files):
    assert_untouched(files, RULE)


@pytest.mark.parametrize(
    "code",
    [
        "import multiprocessing as mp\nmp.set_start_method('fork')",
        "from torch import multiprocessing\nmultiprocessing.get_context('forkserver')",
        "from torch.utils.data import DataLoader\nDataLoader([], multiprocessing_context='fork')",
    ],
)
def test_reports_a_forced_start_method(code):
    assert_declined(code + "\n", RULE, "use 'spawn'")


def test_reports_a_memory_map():
    files = guarded("import numpy as np\n", "in_worker(len, np.load('a.npy', mmap_mode='r'))")
    assert_declined(files, RULE, "open the map on first use")


def test_reports_code_in_a_file_loaded_by_path():
    files = guarded(
        "import importlib.util as util, sys\n",
        """
        spec = util.spec_from_file_location('experiment', sys.argv[1])
        experiment = util.module_from_spec(spec)
        spec.loader.exec_module(experiment)
        experiment.run()
        """,
        small="from worker import in_worker\ndef f():\n    pass\ndef run():\n    in_worker(f)\n",
    )
    [finding] = findings(files, RULE)
    assert (finding.place.path, finding.place.line) == ("small.py", 2)


def test_reports_code_in_a_main_module_of_a_package():
    files = with_worker("") | {
        "app/__main__.py": "from worker import in_worker\ndef f():\n    pass\nin_worker(f)\n"
    }
    assert_declined(files, RULE, "Move it into a .py module")


PRIVATE = """
    class Config:
        __level = 1
        __seen = []
        @classmethod
        def set(cls, level):
            cls.__level = level
        def note(self, name):
            self.__seen.append(name)
        def __call__(self):
            return self.__level, self.__seen
    class Other:
        def set(self):
            Config.__level = 7
        def __call__(self):
            return Config.__level
    def outside():
        return Config._Config__level
    def plain():
        return Config.__level
    """


@pytest.mark.parametrize(
    "main",
    [
        "Config.set(5)\nin_worker(Config())",
        "Config().note('a')\nin_worker(Config())",
        "Config._Config__level = 5\nin_worker(Config())",
        "Config._Config__level = 5\nin_worker(outside)",
        "Config.set(5)\nin_worker(outside)",
        "Other().set()\nin_worker(Other())",
        "Config.__level = 3\nin_worker(plain)",
    ],
)
def test_a_private_variable_of_a_class_is_handed_over_by_its_real_name(main):
    assert_repaired(guarded(PRIVATE, main), RULE)


@pytest.mark.parametrize(
    "setter",
    [
        "def resize(self, size):\n        self.size = size",
        "def __init__(self, size=None):\n        if size:\n            self.size = size",
        "@classmethod\n    def reset(cls):\n        cls.size = [0]",
    ],
)
def test_a_class_attribute_is_handed_over_though_a_method_may_set_it(setter):
    top = "class Reader:\n    size = [1]\n    def __call__(self):\n        return self.size\n"
    top += f"    {setter}\n"
    assert_repaired(guarded(top, "Reader.size = [2]\nin_worker(Reader())"), RULE)


def test_a_class_attribute_that_every_object_replaces_stays_behind():
    top = """
        class Reader:
            def __init__(self):
                self.size = 1
            def __call__(self):
                return self.size
        """
    assert_untouched(guarded(top, "Reader.size = 2\nin_worker(Reader())"), RULE)
