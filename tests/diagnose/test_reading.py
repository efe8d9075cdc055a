"""What `explain` makes of a text, without a repository."""

import codecs
import html
import io
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from fixit_pickle.diagnose import pasted
from fixit_pickle.engine.registry import installed_rules
from support.diagnosis import OTHER_PYTHONS, read, traceback_named

WORKER = """\
Traceback (most recent call last):
  File "C:\\Python39\\lib\\multiprocessing\\spawn.py", line 126, in _main
    self = reduction.pickle.load(from_parent)
"""
PARENT = """\
Traceback (most recent call last):
  File "C:\\Python39\\lib\\multiprocessing\\reduction.py", line 60, in dump
    ForkingPickler(file, protocol).dump(obj)
"""
PLAIN = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    {}\n'
# Prints what this Python says of each value, after the fault that it should be read as.
WORDINGS = """
import collections, os, pickle, sqlite3, threading, weakref

def make():
    class Local: pass
    def inner(): pass
    return Local(), inner, [lambda: 0 for _ in 'x'], collections.namedtuple('Flags', 'a')(1)

top = lambda: 0
faults = '''local-object local-object lambda not-importable lambda module lock lock weakref
    weakref dict-view dict-view generator open-file open-file sqlite'''.split()
values = make() + (
    top, os, threading.Lock(), threading.RLock(), weakref.ref(make), weakref.WeakValueDictionary(),
    {}.keys(), collections.OrderedDict().items(), (x for x in ''), open(os.devnull),
    open(os.devnull, 'rb'), sqlite3.connect(':memory:'))
for fault, value in zip(faults, values):
    try:
        pickle.dumps(value)
    except Exception as error:
        print(fault, '%s: %s' % (type(error).__name__, error))
"""


def fault(text):
    reading = read(text)
    return reading and reading.symptom.fault.name


@pytest.mark.parametrize("python", [sys.executable, *OTHER_PYTHONS], ids=str)
def test_what_each_installed_python_prints(python):
    lines = subprocess.check_output([python, "-c", WORDINGS], text=True).splitlines()
    expected, messages = zip(*(line.split(" ", 1) for line in lines), strict=True)
    assert len(lines) == 16
    assert tuple(map(fault, messages)) == expected


@pytest.mark.parametrize(
    ("message", "name", "subject"),
    [
        # 3.5
        ("Can't pickle <class 'module'>: attribute lookup module on builtins failed", "module", ""),
        (
            "Can't pickle <class '_thread.lock'>: attribute lookup lock on _thread failed",
            "lock",
            "",
        ),
        (
            "Can't pickle <class 'Environment'>: attribute lookup Environment on builtins",
            "lmdb",
            "",
        ),
        # 3.6 and 3.7
        ("can't pickle Environment objects", "lmdb", "Environment"),
        ("can't pickle weakref objects", "weakref", ""),
        ("cannot serialize '_io.BufferedReader' object", "open-file", ""),
        # 3.8 to 3.13
        ("cannot pickle 'weakref.ReferenceType' object", "weakref", ""),
        ("cannot pickle 'TextIOWrapper' instances", "open-file", ""),
        ("Can't get local object 'f.<locals>.g'", "local-object", "f.<locals>.g"),
        ("Can't pickle <function f at 0x1>: import of module 'm' failed", "not-importable", "f"),
        ("Can't pickle <class 'a.F'>: attribute lookup F on a failed", "not-importable", "F"),
        # 3.14
        (
            "Can't pickle local object <function f.<locals>.g at 0x1>",
            "local-object",
            "f.<locals>.g",
        ),
        ("Can't pickle local object <class 'm.f.<locals>.C'>", "local-object", "m.f.<locals>.C"),
        ("Can't pickle <function <lambda> at 0x1>: it's not found as m.<lambda>", "lambda", ""),
        # Libraries
        ("h5py objects cannot be pickled", "h5py", ""),
        ("cannot pickle 'torch._C.Generator' object", "unpicklable-object", "torch._C.Generator"),
        (
            "Weights only load failed. \n\tUnsupported global: GLOBAL m.Net was",
            "weights-only",
            "m.Net",
        ),
        (
            "Lock objects should only be shared between processes through inheritance",
            "shared-primitive",
            "",
        ),
        ("('{} cannot be pickled', '_LoaderIter')", "unpicklable-object", "_LoaderIter"),
        ("no default __reduce__ due to non-trivial __cinit__", "unpicklable-object", ""),
        ("cannot find context for 'fork'", "start-method", ""),
        ("Reason: 'TypeError(\"cannot pickle \\'generator\\' object\")'", "generator", ""),
        # Markdown has dropped the tags; an editor has curled the quotes.
        (
            "Can't pickle local object 'get_transform..'",
            "lambda",
            "get_transform.<locals>.<lambda>",
        ),
        ("Can't pickle <function at 0x1>: attribute lookup on main failed", "lambda", "<lambda>"),
        ("Can\u2019t pickle local object \u2018f..g\u2019", "local-object", "f.<locals>.g"),
    ],
)
def test_wording(message, name, subject):
    for text in (message, f"{PARENT}TypeError: {message}\n"):
        assert fault(text) == name
        assert not subject or read(text).symptom.subject == subject


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("EOFError: Ran out of input", "ran-out-of-input"),
        (WORKER + "EOFError: Ran out of input", "ran-out-of-input"),
        (PLAIN.format("torch.load(p)") + "EOFError: Ran out of input", "truncated-file"),
        (WORKER + "AttributeError: module '__main__' has no attribute 'f'", "missing-definition"),
        (WORKER + "ModuleNotFoundError: No module named 'model_script'", "missing-module"),
        (WORKER + "TypeError: __init__() missing 1 required positional argument", "unpickling"),
        (WORKER + '  File "d.py", line 3, in __getattr__\nRecursionError: maximum', "getattr"),
        (PARENT + "KeyError: '__getstate__'", "getattr"),
        (PARENT + "RecursionError: maximum recursion depth exceeded", "too-deep"),
        (PARENT + "BrokenPipeError: [Errno 32] Broken pipe", "broken-pipe"),
        (
            PARENT
            + "OSError: [Errno 22] Invalid argument\n"
            + WORKER
            + "EOFError: Ran out of input",
            "too-large",
        ),
        (
            "NameError: Caught NameError in DataLoader worker process 0.\nOriginal "
            + PLAIN.format("fetch()").replace("<module>", "_worker_loop")
            + "NameError: name 'args' is not defined",
            "missing-global",
        ),
        (PLAIN.format("_fixup_main_from_path(p)") + "FileExistsError: 'run'", "missing-guard"),
        # The same errors, where no pickle or worker is involved.
        (PLAIN.format("f()") + "NameError: name 'args' is not defined", None),
        (
            PLAIN.format("np.float") + "AttributeError: module 'numpy' has no attribute 'float'",
            None,
        ),
        (PLAIN.format("import cv2") + "ModuleNotFoundError: No module named 'cv2'", None),
        (PLAIN.format("f()") + "RecursionError: maximum recursion depth exceeded", None),
        (PLAIN.format("print()") + "BrokenPipeError: [Errno 32] Broken pipe", None),
        ("RuntimeError: CUDA out of memory.", None),
        ("", None),
    ],
)
def test_context_decides(text, name):
    assert fault(text) == name


@pytest.mark.parametrize(
    ("file", "name", "echo"),
    [
        ("windows-3.5-module", "module", "Ran out of input"),
        ("windows-3.9-interleaved", "lambda", "Ran out of input"),
        ("windows-3.7-bootstrapping", "missing-guard", "BrokenPipeError"),
        ("jupyter-missing-class", "missing-definition", "exited unexpectedly"),
    ],
)
def test_the_cause_is_told_from_its_echo(file, name, echo):
    reading = read(traceback_named(file))
    assert (reading.symptom.fault.name, reading.echoes) == (name, (echo,))


@pytest.mark.parametrize(
    "paste",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.encode("utf-16-le"),
        lambda text: b"log in UTF-8\n" + text.encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: ("\u8bad\u7ec3\n" + text).encode("gbk"),
        lambda text: text.replace("\n", " "),
        lambda text: "> " + text.replace("\n", "\n> "),
        lambda text: text.replace("local object", "local \nobject"),
        lambda text: text.replace("AttributeError", "\x1b[1;35mAttributeError\x1b[0m"),
        lambda text: " 10%|#   | 1/10\r" * 50_000 + "x" * 200_000 + "\n" + text,
        html.escape,
    ],
)
def test_however_it_is_pasted(paste):
    reading = read(paste(traceback_named("windows-3.9-interleaved")))
    assert reading.symptom.subject == "get_transform.<locals>.<lambda>"
    assert pasted.Frame("E:/gan-main/train.py", 7, "<module>") in reading.frames


@pytest.mark.parametrize(
    "text",
    [
        "File ~\\proj\\data.py:12, in Rows.load(self)",
        "~\\proj\\data.py in load(self)\n     11     x = 1\n---> 12     y = 2",
        "\u2502 ~/proj/data.py:12 in load      \u2502",
    ],
)
def test_frames_of_ipython_and_rich(text):
    assert pasted.frames_in(pasted.decode(text.encode())) == [("~/proj/data.py", 12, "load")]


def cut(text, width):
    """As a console breaks lines, and a copy drops their trailing spaces."""
    rows = (line[at : at + width] for line in text.split("\n") for at in range(0, len(line), width))
    return "\n".join(row.rstrip() for row in rows)


def padded(text, width):
    return "\r\n".join(row.ljust(width) for row in cut(text, width).split("\n"))


def filled(text, width):
    return "\n".join(textwrap.fill(line, width) for line in text.split("\n"))


def essence(text):
    reading = read(text)
    frames = [(frame.path.replace(" ", ""), frame.line) for frame in reading.own_frames]
    return reading.symptom, reading.echoes, reading.trail, frames


@pytest.mark.parametrize("wrap", [cut, padded, filled])
@pytest.mark.parametrize(
    "text",
    [
        *(file.read_text() for file in sorted(Path(__file__).parent.glob("tracebacks/*.txt"))),
        PARENT + "_pickle.PicklingError: Can't pickle <function <lambda> at 0x01F2>: "
        "attribute lookup <lambda> on common.options failed",
        PARENT + "_pickle.PicklingError: Can't pickle local object <class 'm.f.<locals>.Option'>",
        WORKER + "ModuleNotFoundError: No module named 'model_script'",
    ],
    ids=lambda text: text[-30:],
)
def test_wrapped_at_any_width(text, wrap):
    expected = essence(text)
    for width in range(20, 130):
        assert essence(wrap(text, width)) == expected, width


@pytest.mark.parametrize(
    ("error", "name"),
    [
        ("KeyError: '__getstate__'", "getattr"),
        ('  File "d.py", line 3, in __getattr__\nRecursionError: maximum', "getattr"),
        ("Can't pickle <class 'module'>: attribute lookup module on builtins failed", "module"),
        (
            "Can't pickle <function <lambda> at 0x1>: attribute lookup <lambda> on m failed",
            "lambda",
        ),
        ("Can't pickle <class 'm.A'>: it's not the same object as m.A", "not-importable"),
        ("Can't get attribute 'A' on <module '__main__' (built-in)>", "missing-definition"),
    ],
)
def test_a_page_dropped_the_tags_and_the_underscores(error, name):
    assert fault(re.sub(r"<[^<>]*>", "", re.sub(r"<\w+>|__", "", PARENT + error))) == name


def test_of_a_long_log_only_the_ends_are_kept():
    data, is_cut = pasted.read_ends(io.BytesIO(b"first" + b"." * 30_000_000 + b"last"))
    assert is_cut and data.startswith(b"first") and data.endswith(b"last")
    assert len(data) <= 12_000_000
    assert pasted.read_ends(io.BytesIO(b"." * 10_000_000)) == (b"." * 10_000_000, False)


def test_binary_noise_is_not_recognised():
    assert read(Path(sys.executable).read_bytes()[:2000] + bytes(range(256))) is None


def test_every_pickling_error_that_a_rule_cures_is_known():
    errors = [error for rule in installed_rules() for error in rule.errors if "pickle" in error]
    assert errors
    assert [error for error in errors if not read(error)] == []
