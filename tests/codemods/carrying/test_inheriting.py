"""Workers get the parent's globals, settings and random state, with or without a guard at first."""

import textwrap

import pytest

from support.programs import assert_repaired, output_of
from support.trees import assert_declined, assert_untouched, findings, rewrite
from support.workers import with_worker


def program(top, main, is_guarded=True, **others):
    head = f"from worker import in_worker\n{textwrap.dedent(top).strip()}\n"
    body = textwrap.dedent(main).strip("\n") + "\n"
    if is_guarded:
        body = f"if __name__ == '__main__':\n{textwrap.indent(body, '    ')}"
    return with_worker(head + body, **{k: textwrap.dedent(v) for k, v in others.items()})


READ = "def read():\n    return value\n"
SAME = "def is_same(parents):\n    return value == parents\n"
COMPARE = "\nin_worker(is_same, value)"

GLOBALS = {
    "set by a function": (
        READ + "def main():\n    global value\n    value = 2\n",
        "main()\nin_worker(read)",
    ),
    "changed between workers": (READ, "value = 1\nin_worker(read)\nvalue = 2\nin_worker(read)"),
    "loop variable": (READ, "for value in range(2):\n    in_worker(read)"),
    "clock": ("import time\n" + SAME, "value = time.time()" + COMPARE),
    "order of a set": (SAME, "value = list(set('abcdefgh'))" + COMPARE),
    "file that is then overwritten": (
        READ,
        "value = open('worker.py').read(9)\nopen('worker.py', 'a').close()\nin_worker(read)",
    ),
    "code that is put together at run time": (
        READ,
        "value = 1\nexec('value = 3')\nin_worker(read)",
    ),
    "numbered run folder": (
        "import os\nos.makedirs('runs', exist_ok=True)\n" + READ,
        "value = 'run%d' % len(os.listdir('runs'))\nos.mkdir('runs/' + value)\nin_worker(read)",
    ),
    "shared counter": (
        "import multiprocessing as mp\ndef count():\n    value.value += 1\n",
        "value = mp.Value('i')\nin_worker(count)\nin_worker(count)\nprint(value.value)",
    ),
    "object that the worker changes": (
        "def grow():\n    value.append(2)\n    return value\n",
        "value = [len(open(__file__).read()) > 0]\nin_worker(grow)\nin_worker(grow)",
    ),
    "lambda in a table": (
        "import os\ndef read():\n    return value['f'](1)\n",
        "value = {'f': lambda x: x + 1, 'id': os.getpid()}\nin_worker(read)",
    ),
    "two names for one object": (
        "import os\ndef read():\n    first.append(1)\n    return len(second)\n",
        "first = [os.getpid()]\nsecond = first\nin_worker(read)",
    ),
    "result of earlier workers, with an initializer": (
        """
        from concurrent.futures import ProcessPoolExecutor
        def start(n):
            global offset
            offset = n
        def shift(n):
            return n + offset + value
        """,
        """
        with ProcessPoolExecutor(1) as pool:
            value = max(pool.map(abs, [-3]))
        with ProcessPoolExecutor(1, initializer=start, initargs=(10,)) as pool:
            print(list(pool.map(shift, [1])))
        """,
    ),
    "workers of a worker": (
        READ + "def relay():\n    in_worker(read)\n",
        "value = len(open(__file__).read()) > 0\nin_worker(relay)",
    ),
    "Process subclass": (
        "from multiprocessing import Process\nclass Job(Process):\n"
        "    def run(self):\n        print(value)\n",
        "for value in 'ab':\n    job = Job()\n    job.start()\n    job.join()",
    ),
    "read while the object is unpickled": (
        """
        class Rows:
            def __init__(self):
                self.n = 1
            def __setstate__(self, state):
                self.n = state['n'] + 0 * value
            def __call__(self):
                return self.n
        """,
        "for value in (5, 6):\n    in_worker(Rows())",
    ),
    "task that is defined amid the work": (
        "import multiprocessing as mp",
        """
        for step in (1, 2):
            table = list(range(0, 9, step))
            def look_up(n):
                return table[n]
            with mp.Pool(1) as pool:
                print(pool.map(look_up, [2]))
        """,
    ),
    "random, seeded in the parent": (
        "import multiprocessing as mp, random\nrandom.seed(1)\n"
        "def draw(q):\n    q.put(random.random())\n",
        """
        q = mp.Queue()
        for _ in range(2):
            mp.Process(target=draw, args=(q,)).start()
        print(q.get() != q.get())
        """,
    ),
    "NumPy, which the parent moves on": (
        "import numpy as np\nnp.random.seed(1)\ndef draw():\n    return np.random.rand()\n",
        "for _ in range(2):\n    in_worker(draw)\n    np.random.rand()",
    ),
    "recursion limit": (
        "import sys\ndef limit():\n    return sys.getrecursionlimit()\n",
        "for n in (2000, 3000, 2000):\n    sys.setrecursionlimit(n)\n    in_worker(limit)",
    ),
}


@pytest.mark.parametrize("is_guarded", [True, False], ids=["guarded", "unguarded"])
@pytest.mark.parametrize("parts", GLOBALS.values(), ids=GLOBALS)
def test_workers_see_what_the_parent_has(parts, is_guarded):
    assert_repaired(program(*parts, is_guarded))


def test_main_guard_is_right_by_itself():
    assert_repaired(program(*GLOBALS["changed between workers"], False), "main-guard")


GUARDED = {
    "draw at import": program("import random\nvalue = random.random()\n" + SAME, COMPARE),
    "draw in an imported file": program(
        "from split import value\n" + SAME,
        COMPARE,
        split="import random\nvalue = random.random()\n",
    ),
    "dict of a class": program(
        """
        class Reader:
            cache = {}
            def __init__(self):
                self.cache[0] = 1
            def __call__(self):
                return self.cache
        """,
        "in_worker(Reader())",
    ),
    "attribute that a class method sets on a subclass": program(
        """
        class Base:
            size = 1
            @classmethod
            def configure(cls, size):
                cls.size = size
            def __call__(self):
                return self.size
        class Wide(Base):
            pass
        """,
        "Wide.configure(4)\nin_worker(Wide())\nin_worker(Base())",
    ),
    "configuration that several files import": program(
        "from config import cfg\nfrom rows import read\ndef both():\n    return cfg, read()\n",
        "cfg.update(size=3)\nin_worker(both)",
        config="cfg = {'size': 1}\n",
        rows="import config\ndef read():\n    return config.cfg['size']\n",
    ),
    "object that is built on the changed one": program(
        """
        import os
        class Counter:
            def __init__(self, rows):
                self.rows = rows
            def add(self):
                self.rows.append(0)
        def read():
            counter.add()
            return len(value)
        value = [os.getpid()]
        counter = Counter(value)
        """,
        "in_worker(read)\nprint(len(value))",
    ),
    "package": program("from lib.score import run", "run(1)\nrun(2)")
    | {
        "lib/__init__.py": "",
        "lib/score.py": f"import multiprocessing as mp\n{READ}"
        "def run(n):\n    global value\n    value = n\n    print(mp.Pool(1).apply(read))\n",
    },
}


@pytest.mark.parametrize("files", GUARDED.values(), ids=GUARDED)
def test_guarded_programs(files):
    assert_repaired(files)


def test_tensors_are_copied_unless_they_are_shared():
    top = """
        import torch
        torch.manual_seed(0)
        net = torch.nn.Linear(1, 1)
        optimizer = torch.optim.SGD(net.parameters(), lr=1)
        def learn():
            net(torch.ones(1)).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
            total.add_(1)
            return net.bias.item(), torch.tensor(0.1).dtype, torch.rand(1).item()
        """
    main = """
        torch.set_default_dtype(torch.float32)
        total = torch.zeros(1).share_memory_()
        in_worker(learn)
        print(learn(), total.item())
        """
    assert_repaired(program(top, main, is_guarded=False))


def test_a_library_function_is_repaired_without_a_script_that_calls_it():
    files = {"score.py": GUARDED["package"]["lib/score.py"]}
    assert "inherit(globals(), " in rewrite(files)["score.py"]


def test_a_setting_of_pil_reaches_the_workers():
    top = "from PIL import ImageFile\ndef read():\n    return ImageFile.LOAD_TRUNCATED_IMAGES\n"
    assert_repaired(program(top, "ImageFile.LOAD_TRUNCATED_IMAGES = True\nin_worker(read)"))


def test_a_program_that_always_spawns_gets_its_globals_and_keeps_its_random_state():
    top = (
        "import multiprocessing as mp, numpy as np\n"
        "def read():\n    return value, np.random.rand() < 2\n"
    )
    main = "mp.set_start_method('spawn')\nnp.random.seed(0)\nvalue = 3\nin_worker(read)"
    after = rewrite(program(top, main))
    assert "random_state" not in after["train.py"]
    assert output_of(after, "fork") == "(3, True)\n"


UNCOPYABLE = {
    "an open file": "value = open('log', 'w')",
    "a logger": (
        "import logging\nvalue = logging.getLogger()\nvalue.addHandler(logging.FileHandler('log'))"
    ),
    "a generator": "value = {'rows': (n for n in open('log', 'w'))}",
}


@pytest.mark.parametrize(("what", "code"), UNCOPYABLE.items(), ids=UNCOPYABLE)
def test_declines_what_cannot_be_copied(what, code):
    assert_declined(program(READ, f"{code}\nin_worker(read)"), "spawn-hazard", what)
    if what != "a logger":
        assert_declined(program(READ, f"{code}\nin_worker(read)", False), "main-guard", "be copied")


def test_an_object_that_may_not_pickle_is_made_again_if_that_is_harmless():
    files = program("import cv2\n" + READ, "value = cv2.ORB_create()\nin_worker(read)", False)
    after = rewrite(files)
    assert "\nvalue = cv2" in after["train.py"] and "worker_state.py" not in after


UNTOUCHED = {
    "setting at import": program("import sys\nsys.setrecursionlimit(2000)", "in_worker(abs, 1)"),
    "setting after the workers": program(
        "import sys", "in_worker(abs, 1)\nsys.setrecursionlimit(99)"
    ),
    "setting of a library that they don't use": program(
        "import torch\ndef read():\n    return 1\n",
        "torch.set_grad_enabled(False)\nin_worker(read)",
    ),
    "seed at import, and no draw since": program(
        "import numpy as np\nnp.random.seed(0)\ndef draw():\n    return np.random.rand()\n",
        "in_worker(draw)",
    ),
    "worker that seeds itself": program(
        "import numpy as np\ndef draw(n):\n    np.random.seed(n)\n    return np.random.rand()\n",
        "np.random.seed(0)\nin_worker(draw, 1)",
    ),
}


@pytest.mark.parametrize("files", UNTOUCHED.values(), ids=UNTOUCHED)
def test_leaves_alone(files):
    assert_untouched(files)


def test_a_model_that_each_worker_would_build_goes_under_the_guard():
    top = "import torchvision\nnet = torchvision.models.resnet50()"
    [finding] = findings(program(top, "in_worker(abs, 1)\nprint(net)"))
    assert (finding.severity, finding.fixable, finding.place.line) == ("advice", True, 3)
    assert "\n    net = " in rewrite(program(top, "in_worker(abs, 1)\nprint(net)"))["train.py"]
