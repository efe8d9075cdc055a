"""State that the parent changes without assigning to the name that workers read."""

import pytest

from support.programs import assert_repaired
from support.trees import assert_declined, assert_untouched, rewrite
from support.workers import guarded

RULE = "spawn-hazard"
CONFIG = "import config\ndef read():\n    return config.size\n"
SETTINGS = "class Settings:\n    size = 1\n"
READ = "def read():\n    return Settings.size\n"
TABLE = "table = {'size': 1}\n"

REPAIRED = {
    "second name": guarded(
        "from config import cfg, update\ndef read():\n    return cfg\n",
        "update(2)\nin_worker(read)",
        config="_C = {}\ncfg = _C\ndef update(size):\n    _C['size'] = size\n",
    ),
    "part of a table": guarded(
        "table = {'data': {}}\ndata = table['data']\ndef read():\n    return data\n",
        "table['data']['size'] = 2\nin_worker(read)",
    ),
    "bound method": guarded(
        """
        class Words:
            def fit(self, words):
                self.words = words
            def find(self, word):
                return self.words.index(word)
        words = Words()
        find = words.find
        def read():
            return find('b')
        """,
        "words.fit('ab')\nin_worker(read)",
    ),
    "object that holds it": guarded(
        """
        table = {'size': 1}
        class Crop:
            def __init__(self, table):
                self.table = table
        crop = Crop(table)
        def read():
            return crop.table
        """,
        "table['size'] = 2\nin_worker(read)",
    ),
    "default argument": guarded(
        TABLE + "def read(given=table):\n    return given\n", "table['size'] = 2\nin_worker(read)"
    ),
    "default that is filled": guarded(
        "def number(word, *, seen={}):\n    return seen.setdefault(word, len(seen))\n",
        "number('a')\nin_worker(number, 'b')",
    ),
    "setattr on a module": guarded(
        CONFIG,
        "for key in ['size']:\n    setattr(config, key, 2)\nin_worker(read)",
        config="size = 1\n",
    ),
    "setattr by a constant": guarded(
        CONFIG, "setattr(config, 'size', 2)\nin_worker(read)", config="size = 1\n"
    ),
    "a module's dict": guarded(
        CONFIG, "config.__dict__.update(size=2)\nin_worker(read)", config="size = 1\n"
    ),
    "module that sets itself": guarded(
        CONFIG,
        "config.put('size', 2)\nin_worker(read)",
        config="import sys\ndef put(key, value):\n    setattr(sys.modules[__name__], key, value)\n",
    ),
    "setattr on a class": guarded(
        SETTINGS + READ, "for key in ['size']:\n    setattr(Settings, key, 2)\nin_worker(read)"
    ),
    "class from a table": guarded(
        SETTINGS + READ + "kinds = {'a': Settings}\n", "kinds['a'].size = 2\nin_worker(read)"
    ),
    "class of self": guarded(
        SETTINGS + "    def fit(self):\n        type(self).size += 1\n" + READ,
        "Settings().fit()\nin_worker(read)",
    ),
    "nested class": guarded(
        "class All:\n    class Data:\n        size = 1\ndef read():\n    return All.Data.size\n",
        "All.Data.size = 2\nin_worker(read)",
    ),
    "function's attribute": guarded(
        "def read():\n    return read.size\nread.size = 1\n", "read.size = 2\nin_worker(read)"
    ),
    "vocabulary that grows": guarded(
        """
        ids = {}
        def number(word):
            if word not in ids:
                ids[word] = len(ids)
            return ids[word]
        """,
        "number('a')\nin_worker(number, 'b')",
    ),
    "first use with an argument": guarded(
        """
        _size = None
        def size(first=1):
            global _size
            if _size is None:
                _size = first
            return _size
        """,
        "size(2)\nin_worker(size)",
    ),
    "made on first use, then changed": guarded(
        """
        _table = None
        def table():
            global _table
            if _table is None:
                _table = {'size': 1}
            return _table
        """,
        "table()['size'] = 2\nin_worker(table)",
    ),
    "singleton": guarded(
        """
        class Settings:
            one, size = None, 1
            def __new__(cls):
                if cls.one is None:
                    cls.one = super().__new__(cls)
                return cls.one
        def read():
            return Settings().size
        """,
        "Settings().size = 2\nin_worker(read)",
    ),
    "singleton by a metaclass": guarded(
        """
        class Once(type):
            made = {}
            def __call__(cls, *args):
                if cls not in cls.made:
                    cls.made[cls] = super().__call__(*args)
                return cls.made[cls]
        class Settings(metaclass=Once):
            def __init__(self, size=1):
                self.size = size
        def read():
            return Settings().size
        """,
        "Settings(2)\nin_worker(read)",
    ),
    "generator that the parent drew from": guarded(
        "import random\nrng = random.Random(0)\ndef read():\n    return rng.random()\n",
        "rng.random()\nin_worker(read)",
    ),
    "file that is imported after the change": guarded(
        "import config\n",
        "config.size = 2\nfrom work import read\nin_worker(read)",
        config="size = 1\n",
        work="from config import size\ndouble = size * 2\ndef read():\n    return size, double\n",
    ),
    "function that is picked by name": guarded(
        "import config\ndef read(name):\n    return getattr(config, name)()\n",
        "config.size = 2\nin_worker(read, 'get')",
        config="size = 1\ndef get():\n    return size\n",
    ),
    "patch that keeps the original": guarded(
        "import config, functools\ndef read():\n    return config.scale(1)\n",
        "config.scale = functools.partial(config.scale, by=2)\nin_worker(read)",
        config="def scale(x, by=1):\n    return x * by\n",
    ),
    "path from before a change of folder": guarded(
        "import os\nroot = os.path.abspath('.')\ndef read():\n    return os.listdir(root) != []\n",
        "os.makedirs('run', exist_ok=True)\nos.chdir('run')\nin_worker(read)",
    ),
    "numbered folder": guarded(
        """
        import os
        os.makedirs('runs', exist_ok=True)
        out = 'runs/%d' % len(os.listdir('runs'))
        def read():
            return out
        """,
        "os.makedirs(out)\nin_worker(read)",
    ),
}


@pytest.mark.parametrize("files", REPAIRED.values(), ids=REPAIRED)
def test_prints_the_same_under_spawn(files):
    assert_repaired(files, RULE)


CACHE = """
    cache = {}
    def load(path):
        if path not in cache:
            text = open(path).read()
            cache[path] = text.split()
        return cache[path]
    """
SINGLETON = """
    import threading
    class Settings:
        one = None
        def __new__(cls{}):
            if cls.one is None:
                cls.one = super().__new__(cls)
            return cls.one
        def __init__(self, *_):
            self.lock = {}
    def read():
        return Settings().lock
    """
UNTOUCHED = {
    "cache that the parent warms": guarded(CACHE, "load('a')\nin_worker(load, 'b')"),
    "cache whose key leaves out an argument": guarded(
        CACHE.replace("(path):", "(path, mode='r'):").replace("open(path)", "open(path, mode)"),
        "load('a')\nin_worker(load, 'b')",
    ),
    "cache that the parent empties": guarded(CACHE, "cache.clear()\nin_worker(load, 'b')"),
    "handle that each opens": guarded(
        """
        _file = None
        def read(path):
            global _file
            if _file is None:
                _file = open(path)
            return _file.name
        """,
        "read('a')\nin_worker(read, 'a')",
    ),
    "set-up that runs once in each process": guarded(
        """
        names, is_ready = [], False
        def read():
            global is_ready
            if not is_ready:
                names.append('a')
                is_ready = True
            return names
        """,
        "read()\nin_worker(read)",
    ),
    "log that is only written": guarded(
        "log = []\ndef note(text):\n    log.append(text)\n", "note('a')\nin_worker(note, 'b')"
    ),
    "number taken at import": guarded(
        TABLE + "size = table['size']\ndef read():\n    return size\n",
        "table['size'] = 2\nin_worker(read)",
    ),
    "object that does not keep it": guarded(
        TABLE + "count = len(table)\ndef read():\n    return count\n",
        "table['rate'] = 2\nin_worker(read)",
    ),
    "marker of what each process has set up": guarded(
        """
        import mimetypes
        done = set()
        def read(suffix):
            if suffix not in done:
                done.add(suffix)
                mimetypes.add_type('a/b', suffix)
            return mimetypes.guess_type('x' + suffix)
        """,
        "read('.a')\nin_worker(read, '.a')",
    ),
    "names that go with a table of handles": guarded(
        """
        names, files = [], []
        def read(name):
            if name not in names:
                names.append(name)
                files.append(open(name))
            return files[names.index(name)].name
        """,
        "read('a')\nin_worker(read, 'a')",
    ),
    "setattr that is not meant for a logger": guarded(
        "import config\ndef read():\n    return config.log\n",
        "for key in dict(rate=1):\n    setattr(config, key, 2)\nin_worker(read)",
        config="import logging\nlog = logging.getLogger()\n",
    ),
    "singleton that nobody shapes": guarded(SINGLETON.format("", "1"), "read()\nin_worker(read)"),
    "singleton that unpickling could not make": guarded(
        SINGLETON.format(", name", "1"), "Settings('a')\nin_worker(read)"
    ),
    "sentinel": guarded(
        """
        _UNSET = object()
        _size = _UNSET
        def size(first):
            global _size
            if _size is _UNSET:
                _size = first
            return _size
        """,
        "size(1)\nin_worker(size, 1)",
    ),
    "setattr that is not meant for a property": guarded(
        "class Settings:\n    size = property(len)\n" + READ,
        "for key in dict(rate=1):\n    setattr(Settings, key, 2)\nin_worker(read)",
    ),
    "function that is picked from the globals": guarded(
        "def read(name):\n    return globals()[name]()\n",
        "import sys\nlog = open('log', 'w')\nin_worker(read, sys.argv[1])",
    ),
    "late import that takes another key": guarded(
        "import config\n",
        "config.table['out'] = 'a'\nfrom work import read\nin_worker(read)",
        config=TABLE,
        work="from config import table\nsize = table['size']\ndef read():\n    return size\n",
    ),
}


@pytest.mark.parametrize("files", UNTOUCHED.values(), ids=UNTOUCHED)
def test_leaves_alone(files):
    assert_untouched(files, RULE)


def test_reports_a_change_of_a_cached_result():
    top = "import functools\n@functools.lru_cache(None)\ndef table():\n    return {}\n"
    top += "def read():\n    return table()\n"
    assert_declined(guarded(top, "table()['size'] = 2\nin_worker(read)"), RULE, "in a global")
    assert_untouched(guarded(top, "print(table())\nin_worker(read)"), RULE)


@pytest.mark.parametrize("change", ["x *= 2", "x.sub_(1)", "x[0] = 0", "(lambda y: y.sub_(1))(x)"])
def test_reports_a_sample_that_is_changed_in_a_shared_tensor(change):
    program = f"""
        import torch
        from torch.utils.data import DataLoader, Dataset
        class Data(Dataset):
            def __init__(self):
                self.x = torch.ones(2, 1)
            def __getitem__(self, index):
                x = self.x[index]
                {change}
                return x
        if __name__ == '__main__':
            list(DataLoader(Data(), num_workers=1))
        """
    assert_declined(program, RULE, ".clone()")
    assert_untouched(program.replace("[index]", "[index].clone()"), RULE)
    assert_untouched(program.replace("(2, 1)", "(2, 1).numpy()"), RULE)


def test_reports_a_copy_that_removes_files_when_it_is_dropped():
    top = "import os\nclass Scratch:\n    def __del__(self):\n        os.remove('scratch')\n"
    assert_declined(guarded(top, "in_worker(id, Scratch())"), RULE, "getpid")
    own = top.replace("os.remove", "os.getpid() == self.pid and os.remove")
    assert_untouched(guarded(own, "in_worker(id, Scratch())"), RULE)


def test_what_a_singleton_holds_is_repaired_too():
    top = SINGLETON.format("", "threading.Lock()").replace("().lock", "().size")
    assert_repaired(guarded(top, "Settings().size = 2\nin_worker(read)"), RULE, "lazy-handle")


def test_a_setting_that_a_context_manager_takes_back():
    top = """
    import sys
    class Deep:
        def __enter__(self):
            self.saved = sys.getrecursionlimit()
            sys.setrecursionlimit(4321)
        def __exit__(self, *error):
            sys.setrecursionlimit(self.saved)
    def limit():
        return sys.getrecursionlimit() == 4321
    """
    main = "deep = Deep()\ndeep.__enter__()\nin_worker(limit)\nwith deep:\n    pass\n"
    main += "sys.setrecursionlimit(1000)\nwith Deep():\n    pass\nin_worker(limit)"
    assert_repaired(guarded(top, main))


def test_a_logger_that_notes_what_it_said_is_not_copied():
    top = """
    class Log:
        def __init__(self):
            self.said = set()
        def warning(self, text):
            if text not in self.said:
                self.said.add(text)
    log = Log()
    def read():
        log.warning('in a worker')
        return len(log.said) > 0
    """
    assert_untouched(guarded(top, "log.warning('in the parent')\nin_worker(read)"), RULE)


def test_a_seed_belongs_to_the_script_that_gives_its_function_to_a_shared_helper():
    script = """
    import multiprocessing
    import numpy as np
    from helper import run
    def prepare():
        {}
    def draw(_):
        return np.random.rand()
    if __name__ == '__main__':
        run(prepare)
        multiprocessing.Pool(1).map(draw, [0])
    """
    files = {
        "helper.py": "def run(function):\n    function()\n",
        "seeded.py": script.format("np.random.seed(0)"),
        "unseeded.py": script.format("pass"),
    }
    after = rewrite(files, RULE)
    assert "inherit_random_state()" in after["seeded.py"]
    assert "inherit" not in after["unseeded.py"]


def test_a_setting_that_failed_is_not_repeated():
    top = "import csv\ndef limit():\n    return csv.field_size_limit()\n"
    main = """
    try:
        csv.field_size_limit(2**70)
    except OverflowError:
        csv.field_size_limit(99)
    in_worker(limit)
    """
    assert_repaired(guarded(top, main), RULE)


def test_workers_log_as_the_parent_has_set_it_up():
    top = "import logging\ndef work():\n    logging.info('working')\n"
    main = "logging.basicConfig(filename='a.log', level=20)\nin_worker(work)\nprint(*open('a.log'))"
    assert_repaired(guarded(top, main), RULE)
    assert_untouched(guarded(top, main.replace("level=", "filemode='w', level=")), RULE)
    assert_untouched(guarded(top.replace("info", "warning"), main), RULE)


@pytest.mark.parametrize(
    ("made", "change"),
    [
        ("types.SimpleNamespace(size=1)", "given.__dict__.update(size=2)"),
        ("numpy.ones(4).reshape(2, 2)", "given /= 2"),
    ],
)
def test_a_helper_changes_what_it_is_given(made, change):
    top = f"import numpy, types\nstate = {made}\ndef change(given):\n    {change}\n"
    top += "def read():\n    return state\n"
    assert_repaired(guarded(top, "change(state)\nin_worker(read)"), RULE)


def test_a_registry_that_a_late_import_fills():
    registry = "steps = {}\ndef register(step):\n    steps[step.__name__] = step\n    return step\n"
    plugin = "from registry import register\n@register\ndef one():\n    return 1\n"
    top = "from registry import steps\ndef read():\n    return steps['one']()\n"
    files = guarded(top, "import plugin\nin_worker(read)", registry=registry, plugin=plugin)
    assert_repaired(files, RULE)


@pytest.mark.parametrize(
    "config",
    [
        "import uuid\nRUN = uuid.uuid4().hex\nvalue = 'runs/' + RUN",
        "TAGS = list(set('abcdefgh'))\nvalue = {tag: n for n, tag in enumerate(TAGS)}",
    ],
)
def test_what_is_worked_out_from_a_value_that_varies(config):
    top = "import config\ndef is_same(given):\n    return given == config.value\n"
    assert_repaired(guarded(top, "in_worker(is_same, config.value)", config=config), RULE)


def test_settings_that_are_copied_by_name_with_a_lambda_among_them():
    config = """
    class Config:
        def replace(self, table):
            for name, value in table.items():
                self.__setattr__(name, value)
    base, cfg = Config(), Config()
    base.replace({'size': 1, 'scale': lambda x, by=2: x * by})
    cfg.replace(vars(base))
    """
    top = "from config import cfg\ndef read():\n    return cfg.scale(cfg.size)\n"
    assert_repaired(guarded(top, "cfg.replace({'size': 7})\nin_worker(read)", config=config), RULE)


def test_a_helper_s_name_is_taken_in_a_package_that_is_still_being_imported():
    files = guarded(
        "import game\ndef read():\n    return game.core.rules.table",
        "game.core.rules.table['size'] = 2\nin_worker(read)",
    )
    files["game/__init__.py"] = "from .core import *\n"
    files["game/core/__init__.py"] = "from .rules import *\n"
    files["game/core/names.py"] = "NAME = 'a'\n"
    files["game/core/rules.py"] = "from game.core.names import NAME\ntable = {}\ninherit = NAME\n"
    assert "_worker_state.inherit(" in assert_repaired(files)["game/core/rules.py"]


def test_a_helper_is_not_imported_through_a_library_s_namesake():
    files = guarded("from speech.welsh.rules import load, read", "load()\nin_worker(read)")
    files |= {"speech/__init__.py": "", "speech/welsh/__init__.py": ""}
    files["speech/welsh/rules.py"] = (
        "import welsh\ntable = {}\ndef load():\n    table['a'] = 2\ndef read():\n    return table\n"
    )
    assert "from .worker_state import" in rewrite(files)["speech/welsh/rules.py"]
