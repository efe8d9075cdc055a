"""Each handle in the table, against the real object."""

import inspect
import io
import multiprocessing
import pickle
import re
import sys
from functools import partial
from multiprocessing.reduction import ForkingPickler

import pytest

from fixit_pickle.analysis.library import handles
from fixit_pickle.analysis.library.handles import HANDLE_FAMILIES, HANDLES, LISTED_MEMBER, Family
from fixit_pickle_codemods.carrying.snippets.worker_objects import made_again
from support.libraries import LIBRARY, load, resolve
from support.real_handles import OPTIONS, path_for, real_handle, release

pytestmark = pytest.mark.filterwarnings("ignore")
# Pickling gives no error, and the worker does.
FAIL_ON_ARRIVAL = ("torch.Generator", "torch.Generator().manual_seed")
FIXED_IN_PYTHON = {"argparse.ArgumentParser": (3, 14)}
# Members that only earlier releases have.
FORMER_MEMBERS = {"h5py.File": {"value"}}
HAVE_OWN_FUNCTION = ("mmap.mmap", "functools.lru_cache()")
REFUSALS = (TypeError, ValueError, AttributeError, RuntimeError, NotImplementedError)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path_factory, monkeypatch):
    # Short enough for the path of a socket.
    monkeypatch.chdir(tmp_path_factory.mktemp("h"))


def assert_refused(made):
    with pytest.raises((*REFUSALS, pickle.PickleError)):
        ForkingPickler.loads(ForkingPickler.dumps(made))


@pytest.mark.parametrize("name", sorted(HANDLES.keys() - {*FAIL_ON_ARRIVAL, LISTED_MEMBER}))
def test_it_cannot_be_pickled(name):
    if sys.version_info >= FIXED_IN_PYTHON.get(name, (4,)):
        pytest.skip("only earlier Pythons refuse it")
    with real_handle(name, HANDLES[name]) as made:
        if type(getattr(made, "dict", made) if "shelve" in name else made).__module__ == "dbm.dumb":
            pytest.skip("this Python has only the dbm that is written in Python")
        assert_refused(made)


def test_a_listed_member_cannot_be_pickled(tmp_path):
    with load("h5py").File(tmp_path / "a.h5", "w") as file:
        file["x"] = [1]
        assert_refused(next(iter(file.values())))


@pytest.mark.parametrize(
    "name",
    [name for name, h in HANDLES.items() if h.family in (Family.FILE, Family.AGAIN, Family.LOCK)],
)
def test_what_makes_it_again_can_be_pickled(name):
    make = resolve(name)
    if HANDLES[name].family is not Family.AGAIN:
        assert callable(pickle.loads(pickle.dumps(make)))
    elif name not in HAVE_OWN_FUNCTION:
        with real_handle(name, HANDLES[name], partial(made_again, make)) as made:
            again = ForkingPickler.loads(ForkingPickler.dumps(made))
            assert again is not made and type(again) is type(made)
            release(again)


def test_a_torch_generator_does_not_arrive():
    generator = load("torch.Generator")()
    load("torch.multiprocessing")
    assert generator.manual_seed(1) is generator
    process = multiprocessing.Process(target=id, args=(generator,))
    try:
        process.start()
    except TypeError:  # Earlier releases refuse it at once.
        return
    process.join()
    assert process.exitcode


def test_primitives_arrive_with_a_new_process():
    names = [name for name, handle in HANDLES.items() if handle is handles.INHERITED_ONLY]
    made = [real_handle(name, HANDLES[name]).__enter__() for name in names]
    process = multiprocessing.Process(target=id, args=(made,))
    process.start()
    process.join()
    assert process.exitcode == 0


def _derived(name, made):
    """Objects that the members of a handle are listed for, besides the handle itself."""
    match name:
        case "lmdb.open":
            transaction = made.begin()
            return {
                handles.LMDB_TRANSACTION.title: [transaction],
                handles.LMDB_CURSOR.title: [transaction.cursor()],
                handles.LMDB_DATABASE.title: [made.open_db()],
            }
        case "h5py.File":
            return {
                handles.HDF5_MEMBER.title: [made["/"], made["x"], made],
                "a view of a file": [made.keys()],
            }
        case "sqlite3.connect":
            return {handles.SQLITE_CURSOR.title: [made.cursor()]}
        case "zipfile.ZipFile":
            return {handles.ZIP.derives["open"].title: [made.open("lines.txt")]}
        case "tarfile.open" | "tarfile.TarFile" | "tarfile.TarFile.open":
            return {handles.TAR.derives["extractfile"].title: [made.extractfile("lines.txt")]}
        case "numpy.load":
            return {"a view of a file": [made.items()]}
    return {}


def _lacking(handle, objects):
    # On a parser, `__call__` says only that handing it to a function does it no harm.
    listed = handle.members - {"close", "__call__" if "XML" in handle.title else ""}
    return {member for member in listed if not any(member in dir(each) for each in objects)}


def _by_handle():
    groups = {}
    for name, handle in HANDLES.items():
        if handle.members - {"close"} and handle is not handles.HDF5:
            groups.setdefault(id(handle), []).append(name)
    return list(groups.values())


@pytest.mark.parametrize("names", _by_handle(), ids=lambda names: names[0])
def test_its_members_exist(names):
    """An entry that several makers share lists what any of them has."""
    handle, lacking = HANDLES[names[0]], []
    if handle is HANDLES["cv2.createCLAHE"]:
        lacking.append(_lacking(handle, [load("cv2.ORB"), load("cv2.DISOpticalFlow")]))
    if handle is handles.FILE:
        lacking.append(_lacking(handle, [io.BufferedReader, io.TextIOWrapper]))
    for name in names:
        with real_handle(name, handle) as made:
            lacking.append(_lacking(handle, [made]))
    assert set.intersection(*lacking) == set()


@pytest.mark.parametrize("name", [name for name, handle in HANDLES.items() if handle.derives])
def test_what_it_derives_is_a_handle_too(name):
    with real_handle(name, HANDLES[name]) as made:
        objects, todo = _derived(name, made), list(HANDLES[name].derives.values())
        for handle in todo:
            todo += (each for each in handle.derives.values() if not any(each is t for t in todo))
            assert_refused(objects[handle.title][0])
            assert _lacking(handle, objects[handle.title]) <= FORMER_MEMBERS.get(name, set())


@pytest.mark.parametrize("name", [name for name, handle in HANDLES.items() if handle.path])
def test_its_path_and_mode_go_where_the_table_says(name):
    """By calling it, as many of these have no signature."""
    handle, make, options = HANDLES[name], resolve(name), dict(OPTIONS.get(name, {}))
    path, mode = path_for(name, handle), ["r"] if handle.mode and handle.mode.position else []
    assert (handle.path.position, handle.mode.position if mode else 1) == (0, 1)
    options.pop(handle.mode and handle.mode.keyword, None)
    release(make(path, *mode, **options))
    if handle.mode and handle.mode.keyword:
        release(make(path, **{handle.mode.keyword: "r"}, **options))
    if handle.path.keyword:
        release(make(**{handle.path.keyword: path}, **OPTIONS.get(name, {})))
    else:
        with pytest.raises(TypeError, match=r"takes no keyword|positional argument"):
            make(file=path)


@pytest.mark.parametrize("name", handles.TIED_MEMBERS)
def test_a_tied_member_cannot_be_pickled(name):
    with real_handle(name, HANDLES[name]) as made:
        objects = [made, *(each for group in _derived(name, made).values() for each in group)]
        for member in handles.TIED_MEMBERS[name]:
            assert_refused(next(getattr(o, member) for o in objects if hasattr(o, member)))


def test_the_positions_of_lmdb_options():
    """Its C functions have no signature, but the module that mirrors them in Python does."""
    lmdb = load("lmdb")
    source = inspect.getfile(lmdb).replace("__init__", "cffi")
    with open(source) as file:
        text = file.read().partition("class Environment")[2]
    for function, slots in {
        "__init__": (
            handles.LMDB.path,
            handles.LMDB_READONLY,
            handles.LMDB_MAX_READERS,
            handles.LMDB_LOCK,
        ),
        "begin": (handles.LMDB_BEGIN_WRITE,),
        "open_db": (handles.LMDB_OPEN_DB_TRANSACTION,),
    }.items():
        listed = re.search(rf"def {function}\(\s*self,(.*?)\)", text, re.S)[1]
        names = [re.match(r"\s*(\w*)", each)[1] for each in listed.split(",")]
        assert [names[slot.position] for slot in slots] == [slot.keyword for slot in slots]


def test_every_opencv_factory_makes_a_handle():
    cv2, tried = load("cv2"), set()
    for word in dir(cv2):
        for name in (f"cv2.{word}", f"cv2.{word}.create"):
            pattern = next((p for p in HANDLE_FAMILIES if re.fullmatch(p, name)), None)
            if pattern and (name.count(".") == 1 or hasattr(getattr(cv2, word), "create")):
                try:
                    made = load(name)()
                except (cv2.error, TypeError):  # It needs arguments, or a model.
                    continue
                assert LIBRARY.call(name).handle.family is Family.AGAIN
                assert_refused(made)
                tried.add(pattern)
    assert tried == set(HANDLE_FAMILIES)


@pytest.mark.parametrize("name", handles.STANDARD_STREAMS)
def test_a_standard_stream_cannot_be_pickled(name):
    assert_refused(load(name))


def test_anndata_in_memory_is_no_handle():
    path = path_for("anndata", HANDLES["anndata.BackedAnnData"])
    assert not LIBRARY.call("anndata.read_h5ad").handle
    assert ForkingPickler.dumps(load("anndata.read_h5ad")(path))
