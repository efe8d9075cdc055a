"""A module that gets pickled: each rewrite is run under spawn and compared with fork."""

import pytest

from support.epochs import program
from support.programs import assert_repaired, output_of
from support.trees import assert_declined, assert_untouched, findings, rewrite
from support.workers import guarded

RULE = "stored-value"


def holder(read, imports="import config", extra=""):
    return f"""
{imports}

class Data:
    def __init__(self, opt):
        self.opt = opt
{extra}
    def __iter__(self):
        yield {read}
"""


CHANGES = """
config.size = 5
data = Data(config)
epoch(data)
config.size = 6
epoch(data)
"""


def test_settings_are_copied_each_time_they_are_pickled():
    files = program(holder("self.opt.size"), CHANGES, config="import os\nsize = 1\n")
    assert "def __getstate__" in assert_repaired(files, RULE)["train.py"]


def test_settings_are_not_imported_again():
    main = "import config\nepoch(Data(config))"
    config = "import os\nos.mkdir('run')\nsize = 1\n"
    assert_repaired(program(holder("self.opt.size", ""), main, config=config), RULE)


def test_the_attribute_is_a_module_or_a_namespace():
    main = "epoch(Data(config))\nepoch(Data(argparse.Namespace(size=2)))"
    source = holder("self.opt.size, 'size' in vars(self.opt)", "import argparse, config")
    assert_repaired(program(source, main, config="size = 1\n"), RULE)


def test_a_shallow_copy_still_follows_the_module():
    main = "twin = copy.copy(Data(config))\nconfig.size = 9\nepoch(twin)"
    files = program(holder("self.opt.size", "import config, copy"), main, config="size = 1\n")
    assert output_of(assert_repaired(files, RULE), "fork") == "[9]\n"


def test_a_class_with_its_own_getstate_keeps_it():
    extra = """
    def __getstate__(self):
        return dict(self.__dict__, cache=7)
"""
    files = program(holder("self.opt.size", extra=extra), CHANGES, config="size = 1\n")
    assert assert_repaired(files, RULE)["train.py"].count("def __getstate__") == 1


@pytest.mark.parametrize(
    ("config", "read"),
    [
        ("size = 1\ndef area():\n    return size * size\n", "self.opt.area()"),
        ("size = 1\narea = lambda: size * size\n", "self.opt.area()"),
        ("size = 1\nops = {'a': lambda: size}\n", "self.opt.ops['a']()"),
        ("import math\nsize = 1\n", "self.opt.math.sqrt(self.opt.size)"),
        ("size = 1\n", "self.opt.__name__, self.opt.size"),
        ("with open(__file__) as f:\n    size = 1\n", "self.opt.size"),
        ("from os import environ\nsize = 1\n", "self.opt.size"),
        ("import argparse\nparser = argparse.ArgumentParser()\nsize = 1\n", "self.opt.size"),
    ],
)
def test_settings_beside_what_a_copy_cannot_hold(config, read):
    assert_repaired(program(holder(read), CHANGES, config=config), RULE)


@pytest.mark.parametrize(
    "change",
    [
        "config.rescale(4)",
        "config.sizes.append(4)",
        "config.table['a']['b'] = 4",
        "from config import sizes\nsizes.append(4)",
        "for k, v in {'scale': 4}.items():\n    setattr(config, k, v)",
        "vars(config).update(scale=4)",
    ],
)
def test_a_module_of_functions_whose_state_changes(change):
    config = "scale = 1\nsizes = [1]\ntable = {'a': {}}\n"
    config += "def total():\n    return scale * sum(sizes), table\n"
    if "rescale" in change:
        config += "def rescale(n):\n    global scale\n    scale = n\n"
    main = f"{change}\nepoch(Data(config))"
    assert_repaired(program(holder("self.opt.total()"), main, config=config), RULE)


def test_a_value_drawn_at_import_is_the_parents():
    config = "import os\nowner = os.getpid()\ndef pid():\n    return owner\n"
    source = holder("self.opt.pid() != os.getpid()", "import config, os")
    assert_repaired(program(source, "epoch(Data(config))", config=config), RULE)


def test_a_value_read_from_the_environment_is_the_parents():
    config = "import os\nsize = os.environ.get('SIZE')\ndef get():\n    return size\n"
    main = "os.environ['SIZE'] = '4'\nepoch(Data(config))"
    assert_repaired(
        program(holder("self.opt.get()", "import config, os"), main, config=config), RULE
    )


def test_a_module_of_functions_is_imported_again():
    ops = "FACTOR = 2\nMISSING = object()\ndef grow(x=MISSING):\n    return x is MISSING\n"
    files = program(holder("self.opt.grow()", "import ops"), "epoch(Data(ops))", ops=ops)
    assert "import_module" in assert_repaired(files, RULE)["train.py"]


def test_a_module_that_never_varies_moves_to_the_class():
    source = """
        from os import path

        class Data:
            def __init__(self):
                self.path = path  # posix here
                self.name = self.path.join("a", "b")

            def __iter__(self):
                yield self.path.basename(self.name), self.path is path
    """
    after = assert_repaired(program(source), RULE)["train.py"]
    assert "class Data:\n    path = path  # posix here\n\n    def __init__" in after


def test_a_library_imported_inside_the_method():
    source = """
        class Data:
            def __init__(self):
                import json, math
                self.json, self.math = json, math

            def __iter__(self):
                import math
                yield self.json.dumps(self.math.floor(2.5)), self.math is math
    """
    assert_repaired(program(source), RULE)


def test_base_and_subclass_each_keep_a_module():
    source = """
        import json, math, config

        class Base:
            def __init__(self, opt, codec):
                self.opt = opt
                self.codec = codec

        class Data(Base):
            def __init__(self, opt, backend):
                super().__init__(opt, json)
                self.backend = backend

            def __iter__(self):
                yield self.codec.dumps(self.backend.sqrt(self.opt.size))
    """
    main = "config.size = 9\nepoch(Data(config, math))"
    assert_repaired(program(source, main, config="size = 1\n"), RULE)


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ("{'train': opt}", "self.kept['train'].size"),
        ("[(opt, 1)]", "self.kept[0][0].size"),
        ("[each for each in [opt]]", "self.kept[0].size"),
        ("{}; self.kept['a'] = config", "self.kept['a'].size"),
        ("[]; self.kept.append(config)", "self.kept[0].size"),
        ("dict(train=opt)", "self.kept['train'].size"),
        ("functools.partial(read, opt)", "self.kept()"),
        ("functools.partial(read, opt=opt)", "self.kept()"),
        ("types.SimpleNamespace(opt=opt)", "self.kept.opt.size"),
    ],
)
def test_a_module_inside_something_else(stored, read):
    source = f"""
        import functools, types
        import config

        def read(opt):
            return opt.size

        class Data:
            def __init__(self, opt):
                self.kept = {stored}

            def __iter__(self):
                yield {read}
    """
    assert_repaired(program(source, CHANGES, config="size = 1\n"), RULE)


def test_a_lambda_that_captures_a_module():
    source = """
        import config

        class Data:
            def __init__(self, opt):
                self.read = lambda: opt.math.sqrt(opt.size)

            def __iter__(self):
                yield self.read()
    """
    files = program(source, CHANGES, config="import math\nsize = 1\n")
    assert_repaired(files, "local-callable", RULE)


def test_process_arguments():
    source = """
        import math, multiprocessing
        import config

        def work(opt, backend):
            opt.rank = 1
            print(backend.sqrt(opt.size), opt.rank)
    """
    main = """
        config.size = 4
        child = multiprocessing.Process(target=work, args=(config, math))
        child.start()
        child.join()
    """
    assert_repaired(program(source, main, config="size = 1\n"), RULE)


def test_a_child_sends_the_module_on_to_its_own_worker():
    source = holder("self.opt.area()", "import config, multiprocessing")
    main = """
        config.size = 4
        child = multiprocessing.Process(target=epoch, args=(Data(config),))
        child.start()
        child.join()
    """
    config = "size = 1\ndef area():\n    return size * size\n"
    assert_repaired(program(source, main, config=config), RULE)


def test_slots_and_dataclasses():
    source = """
        import dataclasses
        import config

        @dataclasses.dataclass
        class Crop:
            opt: object

        class Data:
            __slots__ = ("opt", "crop")

            def __init__(self, opt):
                self.opt = opt
                self.crop = Crop(opt)

            def __iter__(self):
                yield self.opt.size, self.crop.opt.size
    """
    assert_repaired(program(source, CHANGES, config="size = 1\n"), RULE)


def test_a_module_chosen_at_run_time():
    main = """
        opt = importlib.import_module("configs." + os.environ.get("NAME", "small"))
        opt.size = 3
        epoch(Data(opt))
    """
    source = holder("self.opt.size", "import importlib, os")
    assert_repaired(program(source, main, configs__small="size = 1\n"), RULE)


BY_PATH = """
spec = importlib.util.spec_from_file_location("experiment", "configs/a.py")
opt = importlib.util.module_from_spec(spec)
spec.loader.exec_module(opt)
opt.size += 1
epoch(Data(opt))
"""
EXPERIMENT = "size = 1\ndef schedule():\n    return 2\n"


def test_settings_loaded_by_path():
    source = holder("self.opt.size", "import importlib.util")
    assert_repaired(program(source, BY_PATH, configs__a=EXPERIMENT), RULE)


def test_code_loaded_by_path_is_declined():
    source = holder("self.opt.schedule()", "import importlib.util")
    assert_declined(program(source, BY_PATH, configs__a=EXPERIMENT), RULE, "loaded by path")


@pytest.mark.parametrize(
    ("config", "change", "read", "because"),
    [
        ("class train:\n    lr = 1\n", "config.train.lr = 2", "self.opt.train.lr", "would not see"),
        (
            "class T:\n    a = 1\ndef f():\n    return T.a\n",
            "config.T.a = 2",
            "self.opt.f()",
            "`T.a`",
        ),
        ("names = {}.keys()\n", "", "list(self.opt.names)", "dict view"),
        ("n = 1\ndef f():\n    pass\n", "del config.n", "hasattr(self.opt, 'n')", "deleted"),
        ("f = None\n", "config.f = lambda: 1", "self.opt.f()", "local function"),
        ("A = object()\ndef f():\n    return A\n", "config.n = 1", "self.opt.f()", "marker"),
    ],
)
def test_what_would_not_reach_the_worker_is_declined(config, change, read, because):
    files = program(holder(read), f"{change}\nepoch(Data(config))", config=config)
    assert_declined(files, RULE, because)


def test_a_section_reached_through_a_variable_is_declined():
    source = holder("[section.lr for section in [self.opt.train]]")
    config = "class train:\n    lr = 1\n"
    files = program(source, "config.train.lr = 2\nepoch(Data(config))", config=config)
    assert_declined(files, RULE, "would not see")


def test_a_library_or_settings_in_one_attribute_is_declined():
    main = "epoch(Data(config))\nepoch(Data(math))"
    files = program(holder("self.opt.pi", "import config, math"), main, config="pi = 3\n")
    assert_declined(files, RULE, "separate attributes")


@pytest.mark.parametrize("read", ["self.opt is math", "'pi' in dir(self.opt)"])
def test_a_module_that_is_sent_by_name_stays_itself(read):
    source = holder(read, "import math", "\n    __slots__ = ('opt',)\n")
    assert_repaired(program(source, "epoch(Data(math))"), RULE)


def test_a_workers_change_reaches_the_module_that_it_imports():
    top = """
    import config
    def trial(given):
        given.sizes.append(2)
        return config.sizes
    """
    assert_repaired(guarded(top, "in_worker(trial, config)", config="sizes = [1]\n"), RULE)


@pytest.mark.parametrize(
    ("config", "change"),
    [
        ("table = {'a': 1, 'b': lambda: 2}\ndef read():\n    return table\n", "table['a'] = 2"),
        (
            "import cmath, math\nlib = math\ndef use():\n    global lib\n    lib = cmath\n"
            "def read():\n    return lib.sqrt(4)\n",
            "use()",
        ),
    ],
)
def test_reports_a_changed_value_that_a_copy_would_lack(config, change):
    top = "import config\ndef trial(given):\n    return given.read()\n"
    files = guarded(top, f"config.{change}\nin_worker(trial, config)", config=config)
    assert_declined(files, RULE, "a copy would lack")


def test_a_modules_dict_is_reported():
    files = program(holder("self.opt['size']"), "epoch(Data(vars(config)))", config="import os\n")
    assert_declined(files, RULE, "leave out modules")


DATASET = """
from torch.utils.data import Dataset
{imports}

class Data(Dataset):
    def __init__(self):
        self.size = 1
        self.tool = {value}
"""


@pytest.mark.parametrize(
    ("imports", "value"),
    [
        ("import cv2", "cv2"),
        ("import numpy as np", "np.random"),
        ("from pycocotools import mask", "mask"),
        ("import torch.nn.functional as F", "F"),
        ("import somelib.ops as ops", "ops"),
        ("from somelib import ops\nfrom somelib.ops import resize", "ops"),
    ],
)
def test_library_modules_are_recognised(imports, value):
    source = DATASET.format(imports=imports, value=value)
    (found,) = findings(source, RULE)
    assert "`self.tool` holds the module" in found.message
    assert f"    tool = {value}  # " in rewrite(source, RULE)["train.py"]


@pytest.mark.parametrize(
    ("imports", "value"),
    [
        ("import cv2", "cv2.INTER_LINEAR"),
        ("import numpy as np", "np.random.rand"),
        ("import numpy as np", "np.random.RandomState(0)"),
        ("from tqdm import tqdm", "tqdm"),
        ("from loguru import logger", "logger"),
        ("from glob import glob", "glob"),
        ("from somelib import resize\nfrom somelib.resize import resize as r", "resize"),
        ("from somelib import *", "resize"),
    ],
)
def test_other_library_names_are_not_modules(imports, value):
    assert_untouched(DATASET.format(imports=imports, value=value), RULE)


def test_a_module_that_getstate_already_drops():
    extra = """
    def __getstate__(self):
        state = self.__dict__.copy()
        del state["opt"]
        return state
"""
    assert_untouched(program(holder("1", extra=extra), CHANGES, config="size = 1\n"), RULE)


def test_other_faults_of_the_class_are_still_reported_afterwards():
    extra = "        self.ids = os.scandir()\n"
    source = holder("self.opt.size, next(self.ids)", "import config, os", extra)
    after = rewrite(program(source, CHANGES, config="size = 1\n"), RULE)
    assert ["generator" in each.message for each in findings(after, RULE)] == [True]


def test_tabs_crlf_and_a_shadowed_types():
    source = holder("self.opt.size, types", "import config\ntypes = ['cat']")
    files = program(source, CHANGES, config="size = 1\n")
    files["train.py"] = files["train.py"].replace("    ", "\t").replace("\n", "\r\n").encode()
    after = rewrite(files, RULE)
    assert "    " not in after["train.py"]
    assert after["train.py"].count("\n") == after["train.py"].count("\r\n")
    assert output_of(after, "spawn") == "[(5, ['cat'])]\n[(6, ['cat'])]\n"


REBOUND = """
import torch
import model

def save(path):
    torch.save([model, 1], path)

{}
"""


def test_an_import_that_is_rebound_before_the_save_is_no_module():
    script = REBOUND.format("model = model.Net()\nsave('a.pt')")
    assert_untouched({"main.py": script, "model.py": "class Net:\n    pass\n"}, RULE)


@pytest.mark.parametrize(
    "rest",
    [
        "save('a.pt')\nmodel = model.Net()",
        "if torch.cuda.is_available():\n    model = model.Net()\nsave('a.pt')",
    ],
)
def test_an_import_that_may_not_be_rebound_yet_is_a_module(rest):
    files = {"main.py": REBOUND.format(rest), "model.py": "class Net:\n    pass\n"}
    assert len(findings(files, RULE)) == 1
