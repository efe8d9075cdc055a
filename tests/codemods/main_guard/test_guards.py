import textwrap

import pytest

from support.programs import assert_repaired, output_of
from support.trees import assert_declined, assert_untouched, rewrite
from support.workers import with_worker

RULE = "main-guard"


def script(code, **others):
    others = {name: textwrap.dedent(text) for name, text in others.items()}
    return with_worker("from worker import in_worker\n" + textwrap.dedent(code), **others)


REPAIRED = {
    "a class that a function keeps in a global, just before its start": """
        class Small:
            size = 1
        class Large(Small):
            size = 2
        chosen = Small
        def read():
            return chosen.size
        def run(kind):
            global chosen
            chosen = kind
            in_worker(read)
        run(Large)
        run(Small)
    """,
    "a last import that shares its line": """
        import random
        import warnings; warnings.simplefilter('ignore')
        print('start', flush=True)
        value = random.Random(len(open(__file__, 'rb').read(3))).random()
        def read():
            return value
        in_worker(read)
    """,
    "settings overridden wholesale": """
        a = b = 1
        print('start', flush=True)
        globals().update({'a': 2, 'b': 3})
        def read():
            return a, b
        in_worker(read)
    """,
    "import of what a command builds": """
        import shutil, sys
        sys.path.insert(0, '.')
        shutil.copy('worker.py', 'built' + '.py')
        import built
        def read():
            return built.__name__
        in_worker(read)
    """,
    "variable of the environment with two values": """
        import os
        os.environ['SPLIT'] = 'train'
        in_worker(os.getenv, 'SPLIT')
        os.environ['SPLIT'] = 'val'
        in_worker(os.getenv, 'SPLIT')
    """,
    "clean-up at exit": """
        import atexit, os, shutil
        os.makedirs('scratch', exist_ok=True)
        @atexit.register
        def clean():
            shutil.rmtree('scratch')
        in_worker(abs, -1)
        print(os.path.exists('scratch'))
    """,
    "clean-up at exit above the guard": """
        import atexit, os, shutil
        os.makedirs('scratch', exist_ok=True)
        atexit.register(shutil.rmtree, 'scratch')
        if __name__ == '__main__':
            in_worker(abs, -1)
            print(os.path.exists('scratch'))
    """,
    "import in the block that starts workers": """
        def read():
            return math.pi
        try:
            import math
            in_worker(read)
        finally:
            print('end')
    """,
    "numbered run folder above the guard": """
        import os
        os.makedirs('runs', exist_ok=True)
        run = 'runs/%d' % len(os.listdir('runs'))
        os.makedirs(run, exist_ok=True)
        if __name__ == '__main__':
            in_worker(abs, -1)
            print(os.listdir('runs'))
    """,
    "flags from a function that prints them": """
        def parse():
            flags = {'k': 3}
            print(flags, flush=True)
            return flags
        flags = parse()
        def read():
            return flags
        in_worker(read)
    """,
    "logger that workers use": """
        import logging, sys
        log = logging.getLogger('train')
        log.setLevel(logging.INFO)
        log.addHandler(logging.StreamHandler(sys.stdout))
        log.info('start')
        def read():
            log.info('item')
        in_worker(read)
    """,
    "semicolons": """
        k = 2; print(k, flush=True)
        def read():
            return k
        import math; in_worker(read)
    """,
    "namedtuple, heap and a global looked up by name": """
        import collections, heapq
        print('start', flush=True)
        Row = collections.namedtuple('Row', 'a')
        heap, k = [], 2
        heapq.heappush(heap, 1)
        scale = 3
        def read(row):
            return row, heap, globals()['scale']
        in_worker(read, Row(1))
    """,
    "import of a file that the script writes": """
        in_worker(abs, -1)
        with open('made.py', 'w') as f:
            f.write('value = 1')
        import made
        print(made.value)
    """,
    "table filled by a function": """
        table = {}
        def fill(n):
            table['n'] = n
        def read():
            return table
        print('filling')
        fill(3)
        in_worker(read)
    """,
    "table filled through an alias and a method": """
        class Vocab:
            def __init__(self):
                self.words = []
            def learn(self, word):
                self.words.append(word)
        vocab = Vocab()
        print('learning')
        same = vocab
        same.learn('a')
        def read():
            return vocab.words
        in_worker(read)
    """,
    "changed after the last worker": """
        size = 1
        def read():
            return size
        in_worker(read)
        size = 2
        print(read())
    """,
    "print inside a block that workers need": """
        size = 1
        if size:
            size = 5
            print('debugging')
        def read():
            return size
        in_worker(read)
    """,
    "seeded draw": """
        import random
        random.seed(3)
        print('skipping', random.random() < 2)
        def read():
            return 1
        in_worker(read)
        print(random.random())
    """,
    "seeded table": """
        import random
        random.seed(3)
        order = random.sample(range(9), 4)
        def read():
            return order
        in_worker(read)
    """,
    "default and class attribute from the flags": """
        import argparse
        print('start')
        args = argparse.Namespace(n=2)
        class Reader:
            n = args.n
            def __call__(self, k=args.n * 2):
                return self.n, k
        in_worker(Reader())
    """,
    "class attribute set later": """
        class Reader:
            n = 1
            def __call__(self):
                return self.n
        print('start')
        Reader.n = 7
        in_worker(Reader())
    """,
    "definition that depends on the work": """
        in_worker(abs, -1)
        log = open('log.txt', 'w')
        def note(text, to=log):
            to.write(text)
        note('a')
        log.close()
        print(open('log.txt').read())
    """,
    "function defined twice": """
        def step():
            return 1
        print(step(), flush=True)
        def step():
            return 2
        in_worker(step)
    """,
    "only __init__ reads the work": """
        import time
        began = time.time()
        class Reader:
            def __init__(self):
                self.ok = began > 0
            def __call__(self):
                return self.ok
        in_worker(Reader())
    """,
    "conditional import": """
        print('start', flush=True)
        try:
            import not_installed as fast
        except ImportError:
            fast = None
        def read():
            return fast
        in_worker(read)
    """,
    "work before a guard": """
        in_worker(abs, -1)
        # then the rest
        if __name__ == "__main__":  # entry
          print('done')
    """,
    "log truncated by each worker": """
        log = open('log.txt', 'w', buffering=1)
        if __name__ == '__main__':
            log.write('kept')
            log.flush()
            in_worker(abs, -1)
            print(open('log.txt').read())
    """,
    "Process subclass": """
        from multiprocessing import Process
        greeting = 'hi'
        class Greeter(Process):
            def run(self):
                print(greeting)
        workers = [Greeter()]
        [w.start() for w in workers]
        [w.join() for w in workers]
    """,
}


@pytest.mark.parametrize("code", REPAIRED.values(), ids=REPAIRED)
def test_prints_the_same_under_spawn(code):
    assert_repaired(script(code), RULE)


def test_a_definition_leaves_the_block_that_does_the_work():
    assert_repaired(
        script("""
            with open('log', 'w') as log:
                def double(x):
                    return 2 * x
                in_worker(double, 2)
        """)
    )


def test_globals_that_other_files_reach_without_importing_them_by_name():
    files = script(
        "import data\nprint('start', flush=True)\nsize = 3\nin_worker(data.read)\n",
        data="def read():\n    from __main__ import size\n    return size\n",
    )
    assert_repaired(files, RULE)
    files = script("in_worker(abs, 1)\nRATE = 3\n", show="import train\nprint(vars(train))\n")
    assert "\nRATE = 3" in rewrite(files, RULE)["train.py"]


def test_only_the_start_method_moves_in_a_script_that_has_a_guard():
    files = script("""
        import multiprocessing
        multiprocessing.set_start_method('spawn')
        size = len(open(__file__).read()) > 0
        if __name__ == '__main__':
            in_worker(repr, size)
    """)
    after = rewrite(files, RULE)
    assert "\nsize = " in after["train.py"]
    assert output_of(after, "spawn") == "True\n"


def test_a_start_method_that_is_only_sometimes_fork_moves_too():
    files = script("""
        import multiprocessing, sys
        multiprocessing.set_start_method('fork' if sys.argv[1:] else 'spawn')
        if __name__ == '__main__':
            in_worker(repr, 1)
    """)
    assert output_of(rewrite(files, RULE), "spawn") == "1\n"


def test_a_folder_is_still_made_before_the_log_file_in_it():
    files = script("""
        import logging, os
        print('start', flush=True)
        try:
            os.makedirs('logs')
        except OSError:
            pass
        logging.basicConfig(filename=os.path.join('logs', 'train.log'))
        in_worker(repr, 1)
    """)
    assert output_of(rewrite(files, RULE), "spawn") == "start\n1\n"


def test_settings_of_other_modules_stay_outside():
    files = script(
        """
        import config
        from config import options
        from reader import read
        print('start', flush=True)
        config.size = 4
        options.update(flip=True)
        in_worker(read)
        """,
        config="size = 1\noptions = {}\n",
        reader="import config\ndef read():\n    return config.size, config.options\n",
    )
    assert_repaired(files, RULE)


def test_an_importer_keeps_what_its_functions_read():
    files = script(
        """
        in_worker(abs, -1)
        names = ['a']
        def count():
            return len(names)
        """,
        other="from train import count\nopen('n.txt', 'w').write(str(count()))\n",
    )
    after = rewrite(files, RULE)["train.py"]
    assert "\nnames = ['a']\n" in after
    assert "\n    in_worker(abs, -1)\n" in after


def test_work_moves_below_definitions_to_share_one_guard():
    after = rewrite(
        script("""
            SIZE = 2

            # Data
            print('loading')


            def report():
                print(SIZE)


            in_worker(report)
        """),
        RULE,
    )
    assert after["train.py"] == textwrap.dedent("""\
        from worker import in_worker

        SIZE = 2


        def report():
            print(SIZE)


        if __name__ == '__main__':
            # Data
            print('loading')

            in_worker(report)
    """)


def test_work_does_not_move_past_an_import_that_it_prepares():
    files = script(
        """
        import os
        os.environ['MODE'] = str(len(open(__file__).read()) > 0)
        import mode
        print(mode.value, flush=True)
        in_worker(abs, -1)
        """,
        mode="import os\nvalue = os.environ.get('MODE')\n",
    )
    assert_repaired(files, RULE)


def reading(setup):
    return (
        f"import threading\n{textwrap.dedent(setup)}\n"
        "def read():\n    return value\nin_worker(read)\n"
    )


# A lock can't be copied, so each worker would have to run these again.
LOCKED = "value = {}, threading.Lock()"
DECLINED = {
    "order of a set": (reading(LOCKED.format("list(set('abc'))")), "another result"),
    "file that a function overwrites under another spelling": (
        reading(
            "def note(p):\n    open(p, 'w').write('2')\n"
            + LOCKED.format("open('n').read()")
            + "\nnote('n')"
        ),
        "another file",
    ),
    "file relative to a folder that is then left": (
        reading("import os\nvalue = open('n')\nos.chdir('data')"),
        "another file",
    ),
    "seed of another library": (
        reading("import random, torch\ntorch.manual_seed(0)\n" + LOCKED.format("random.random()")),
        "random numbers",
    ),
    "file opened for writing": (reading("value = open('log', 'w')"), "must happen once"),
    "numbered run folder": (
        reading("import os\n" + LOCKED.format("len(os.listdir('.'))") + "\nos.mkdir(value[0])"),
        "files that the script changes",
    ),
    "changed between workers": (
        reading("value = open('a')") + "value = open('b')\nin_worker(read)\n",
        "between their starts",
    ),
}


@pytest.mark.parametrize(("code", "reason"), DECLINED.values(), ids=DECLINED)
def test_declines(code, reason):
    assert_declined(script(code), RULE, reason)


@pytest.mark.parametrize(
    "runner",
    ["import train", "from train import *", "import importlib\nimportlib.import_module('train')"],
)
def test_never_guards_a_module_that_is_imported_to_run(runner):
    assert_declined(script("in_worker(abs, -1)\n", run=runner + "\n"), RULE, "in order to run it")


@pytest.mark.parametrize(
    "loader",
    [
        "def find(name):\n    return [*import_module(name).__dict__]",
        "def version(name):\n    return import_module(name).__version__",
        "def __getattr__(name):\n    return import_module(f'.{name}', __name__)",
    ],
)
def test_a_package_that_imports_by_any_name_runs_no_script(loader):
    package = {"tools/__init__.py": f"from importlib import import_module\n{loader}\n"}
    assert_repaired(script("in_worker(abs, -1)\n") | package)


def test_a_runner_of_any_name_may_mean_the_script():
    runner = "import importlib, sys\nimportlib.import_module(sys.argv[1])\n"
    files = script("in_worker(abs, -1)\n") | {"tools/__init__.py": "", "tools/run.py": runner}
    assert_declined(files, RULE, "in order to run it")


def test_a_class_of_another_file_is_not_changed_through_its_name():
    kinds = """
        class Genome:
            size = 3
        def describe(kind, sections):
            settings = dict(sections.get(kind.__name__, {}))
            settings['name'] = kind.__name__
            print(settings, flush=True)
    """
    code = """
        import kinds
        def read():
            return kinds.Genome.size, vars(kinds.Genome)['size']
        kinds.describe(kinds.Genome, {})
        in_worker(read)
    """
    assert_repaired(script(code, kinds=kinds))


UNTOUCHED = {
    "guard in a function": """
        def main():
            if __name__ == '__main__':
                in_worker(abs, 1)
        main()
    """,
    "negated guard": "if __name__ != '__main__':\n    pass\nelse:\n    in_worker(abs, 1)",
    "function never called": "def main():\n    in_worker(abs, 1)",
    "folder made if missing": """
        import os
        os.makedirs('out', exist_ok=True)
        if __name__ == '__main__':
            in_worker(abs, 1)
    """,
    "fork, whose workers import nothing": """
        import multiprocessing as mp
        mp.set_start_method('fork')
        if __name__ == '__main__':
            in_worker(abs, 1)
    """,
    "subclass that gets workers only under the guard": """
        import torch.utils.data
        class Loader(torch.utils.data.DataLoader):
            def __init__(self, rows, **options):
                super().__init__(rows, **options)
        for batch in Loader([1]):
            pass
        if __name__ == '__main__':
            list(Loader([1], num_workers=2))
    """,
    "forced start method": """
        import multiprocessing as mp
        mp.set_start_method('spawn', force=True)
        if __name__ == '__main__':
            in_worker(abs, 1)
    """,
    "loader built at the top and used under the guard": """
        from torch.utils.data import DataLoader
        loader = DataLoader([1], num_workers=2)
        print(len(loader))
        if __name__ == '__main__':
            list(loader)
    """,
}


@pytest.mark.parametrize("code", UNTOUCHED.values(), ids=UNTOUCHED)
def test_leaves_alone(code):
    assert_untouched(script(code), RULE)


STARTS = {
    "wrapper that iterates": """
        class Batches:
            def __init__(self):
                self.loader = DataLoader([1], num_workers=2)
            def __iter__(self):
                yield from self.loader
        for batch in Batches():
            pass
    """,
    "dict of loaders": """
        loaders = {k: DataLoader([1], num_workers=2) for k in 'ab'}
        next(iter(loaders['a']))
    """,
    "handed to a library": "import fast\nfast.fit(DataLoader([1], num_workers=2))",
    "literal 0": "list(DataLoader([1], num_workers=0))",
    "Lightning": """
        import pytorch_lightning as pl
        class Data(pl.LightningDataModule):
            def train_dataloader(self):
                return DataLoader([1], num_workers=2)
        pl.Trainer().fit(None, Data())
    """,
}


@pytest.mark.parametrize("code", STARTS.values(), ids=STARTS)
def test_finds_where_a_loader_starts(code):
    source = "from torch.utils.data import DataLoader\n" + textwrap.dedent(code)
    assert "if __name__ ==" in rewrite(source, RULE)["train.py"]


def test_a_seeded_script_whose_task_has_a_comprehension():
    text = """
        import multiprocessing, numpy
        numpy.random.seed(0)
        def task(n):
            return [int(numpy.random.randint(99)) for _ in range(n)]
        print(multiprocessing.Pool(1).map(task, [2]))
    """
    assert_repaired(text, RULE)


OTHER_FILE = """
    import multiprocessing
    table = {}
    def read(key):
        return table.get(key)
    def run():
        with multiprocessing.Pool(1) as pool:
            print(pool.map(read, "a"))
"""


@pytest.mark.parametrize("loading", ["import jobs", "jobs = importlib.import_module('jobs')"])
def test_a_global_of_another_file_that_a_third_one_fills(loading):
    script = f"import importlib\nfrom tools import fill\n{loading}\nfill(jobs.table)\njobs.run()\n"
    tools = "def fill(table):\n    print('filled')\n    table['a'] = 1\n"
    assert_repaired({"train.py": script, "jobs.py": OTHER_FILE, "tools.py": tools})


def test_the_variables_of_another_script_do_not_hold_the_guard_back():
    head = "import multiprocessing, tools\ndata = [open(__file__)]\ntools.grow(data)\n"
    other = f"{head}def read(n):\n    return len(data)\nmultiprocessing.Pool(1).map(read, [0])\n"
    script = f"{head}print(multiprocessing.Pool(1).map(abs, [-1]))\n"
    tools = "def grow(rows):\n    print('grown')\n    rows.append(1)\n"
    after = rewrite({"train.py": script, "other.py": other, "tools.py": tools}, "main-guard")
    assert output_of(after, "spawn") == "grown\n[1]\n"
    assert "inherit" not in after["train.py"]


def test_a_file_that_does_not_parse_matters_only_if_it_is_imported():
    code = """
        import sys
        from config import cfg
        sys.path.append(cfg['home'])
        in_worker(abs, -1)
    """
    files = script(code, config="cfg = {'home': 'a'}", old="from config import cfg\nprint cfg")
    assert_repaired(files, RULE)
    by_name = files | {"plugins.py": "def load(name):\n    return __import__('o' + name)\n"}
    assert_repaired(by_name, RULE)
    by_name["old.py"] = "from config import cfg\ncfg['home'] = later syntax\n"
    assert_declined(by_name, RULE, "could not be read")
    files["config.py"] += "\ndef load():\n    import old\n"
    assert_declined(files, RULE, "could not be read")


@pytest.mark.parametrize(
    "later", ["import patch", "@ops.show.register\ndef _(x: int):\n    return 'int'"]
)
def test_work_does_not_sink_below_what_changes_other_code(later):
    files = script(
        f"import ops\nprint(ops.show(1), flush=True)\n{later}\nin_worker(abs, -1)\n",
        ops="import functools\n@functools.singledispatch\ndef show(x):\n    return 'any'\n",
        patch="import ops\nops.show = str\n",
    )
    assert_repaired(files, RULE)


def test_work_that_a_module_imported_by_name_does():
    files = script(
        "import importlib, sys\nimportlib.import_module('tasks.' + sys.argv[1]).run()\n"
    ) | {
        "tasks/__init__.py": "",
        "tasks/fit.py": "from worker import in_worker\ndef run():\n    in_worker(abs, -1)\n",
    }
    assert_repaired(files, RULE, run=["train.py fit"])


def test_a_class_attribute_that_copies_the_global_of_its_name():
    script = """
    import multiprocessing, os
    seed = len(os.listdir(os.sep)) * 0 + 3
    class Config:
        seed = seed
    def work(x):
        return Config.seed + x
    with multiprocessing.Pool(1) as pool:
        print(pool.map(work, [1]))
    """
    assert_repaired(script)


POOL = "with multiprocessing.Pool(1) as pool:\n    print(pool.map(work, [1]))\n"
WORK = "def work(x):\n    return x\n"
IDIOMS = {
    "inherited method": "ROOT = 'a'\nclass Base:\n    def __init__(self):\n"
    "        self.root = ROOT\nclass Store(Base):\n    pass\nstore = Store()\n"
    "lock = threading.Lock()\n"
    f"def work(x):\n    return store.root, lock.locked()\n{POOL}",
    "helper that a lambda calls": "def metric(x):\n    return 1\nscore = lambda x: metric(x)\n"
    f"print(score(1))\ndef metric(x):\n    return 2\n{WORK}{POOL}",
    "subclass hook": "SEEN = []\nclass Base:\n    def __init_subclass__(cls):\n"
    f"        SEEN.append(1)\nprint(SEEN)\nclass A(Base):\n    pass\n{WORK}{POOL}",
    "enum": "BASE = 3\nclass Mode(enum.Enum):\n    A = 1\n    def __init__(self, n):\n"
    f"        self.size = n * BASE\n{WORK}{POOL}",
    "class attributes from globals": "h, w, n = 1, 2, 3\nclass C:\n    h, w = h, w\n"
    f"    n: int\n    m = n\n{WORK}{POOL}",
    "import below an exit": f"{WORK}{POOL}if sys.argv:\n    sys.exit()\nimport absent\n",
    "builtin that is hidden later": f"def work(x):\n    return sum([x])\n{POOL}sum = 0\n",
    "overload": "@functools.singledispatch\ndef work(x):\n    return 'any'\n"
    f"def of_int(x):\n    return 'int'\nwork.register(int, of_int)\n{POOL}",
    "cache under its own name": f"{WORK}work = functools.lru_cache(None)(work)\n{POOL}",
    "wrapper under its own name": "def timed(f):\n    @functools.wraps(f)\n    def run(x):\n"
    f"        return f(x)\n    return run\n{WORK}work = timed(work)\n{POOL}",
}


@pytest.mark.parametrize("code", IDIOMS.values(), ids=IDIOMS)
def test_what_python_runs_without_naming_it(code):
    head = "import enum, functools, multiprocessing, sys, threading\nprint('start', flush=True)\n"
    assert_repaired(head + code)


def test_an_exit_that_the_parent_has_got_past_may_stay_outside():
    script = """
    import multiprocessing, sys
    if len(sys.argv) == 1:
        def work(x):
            return x + 1
    else:
        sys.exit("no flags, please")
    print(multiprocessing.Pool(1).map(work, [1]))
    """
    assert_repaired(script)


def test_a_class_of_settings_that_changes_with_each_fold():
    script = """
    import multiprocessing
    class CFG:
        size = 1
    def work(x):
        return x * CFG.size
    for fold in range(2):
        CFG.size += 1
        with multiprocessing.Pool(1) as pool:
            print(pool.map(work, [1]))
    """
    assert_repaired(script, "main-guard")
