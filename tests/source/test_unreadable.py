"""A file that cannot be read is named with its cause, and costs only itself."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from fixit_pickle.source.causes import Unreadable
from fixit_pickle.source.limits import MAX_DEPTH, MAX_NOTEBOOK_BYTES, MAX_SOURCE_BYTES
from fixit_pickle.source.tree import read_file
from support.commands import COMMAND
from support.samples import DATASET, checked, is_rewritten, succeeds
from support.trees import write_files

FAULTS = {
    "print.py": (b"import os\n\nprint 'a'\n", "line 3: Missing parentheses in call to 'print'"),
    "cuda.py": (b"x = move(x, async=True)\n", "cannot parse line 1: invalid syntax"),
    "gbk.py": ("a = 1\nb = '中文'\n".encode("gbk"), "line 2: (unicode error) 'utf-8' codec"),
    "ascii.py": ("# coding: ascii\n# é\n".encode(), "'ascii' codec can't decode"),
    "codec.py": (b"# coding: klingon\n", "unknown encoding: klingon"),
    "hex.py": (b"# coding: hex\n", "not a text encoding"),
    "wide.py": ("a = 1\n".encode("utf-16"), "null bytes"),
    "tabs.py": (b"if a:\n\tb\n        c\n", "tabs and spaces"),
    "empty.ipynb": (b"", "not a valid notebook"),
    "lfs.ipynb": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
}


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]}).encode()


def test_each_fault_is_named_and_the_rest_is_done(tmp_path):
    write_files(tmp_path, {name: data for name, (data, _) in FAULTS.items()} | {"a.py": DATASET})
    found, skipped = checked(tmp_path)
    assert found == {"a.py"} and skipped.keys() == FAULTS.keys()
    for name, (_, words) in FAULTS.items():
        assert words in skipped[name]
    assert "skipped cuda.py" in succeeds("apply", tmp_path).stderr
    assert is_rewritten(tmp_path / "a.py")


@pytest.mark.parametrize(
    "code",
    [
        *(unit * 300_000 for unit in ("a;", "a\r", "a\r\n", "a<", "'a' 'b' ", "\n\n", "1or ")),
        "f'" + "{a}" * 200_000 + "'",
        "f'{'" + "',a,a,'" * 200_000 + "'}'",
        '"""' + "\r" * 600_000 + '"""',
    ],
    ids=lambda code: repr(code[:8]),
)
def test_the_limit_on_tokens_holds_in_every_spelling(code):
    for path, data in {"a.py": code.encode(), "a.ipynb": notebook(code)}.items():
        with pytest.raises(Unreadable, match="500,000 tokens"):
            read_file(path, data)


def test_long_strings_and_comments_are_single_tokens():
    code = f"a = '{'b; ' * 10**6}'  # {'c; ' * 10**6}\n"
    assert len(read_file("a.py", code.encode()).tree.body) == 1


def test_a_notebook_is_limited_as_a_whole():
    with pytest.raises(Unreadable, match="500,000 tokens"):
        read_file("a.ipynb", notebook(*["a;" * 1000] * 300))
    with pytest.raises(Unreadable, match="JSON items"):
        read_file("a.ipynb", b'{"cells": [], "metadata": [' + b"[]," * 3_000_000 + b"0]}")


def test_broken_cell_costs_only_itself(tmp_path):
    cells = [
        "!ls\n" * 300 + "files = !ls",
        "now, on to the data set:",
        DATASET + "DataLoader(Numbers(), num_workers=2)",
    ]
    cells[0] += "\nfrom torch.utils.data import DataLoader"
    found, skipped = checked(write_files(tmp_path, {"a.ipynb": notebook(*cells)}))
    assert "a.ipynb" in found
    assert "cell 2, line 1" in skipped["a.ipynb"] and "only that cell" in skipped["a.ipynb"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_no_permission(tmp_path):
    # Permissions bind root only once it gives up the right to override them.
    bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    if bound and (not shutil.which("setpriv") or subprocess.run([*bound, "true"]).returncode):
        pytest.skip("root can read everything here")
    write_files(tmp_path, dict.fromkeys(["a.py", "secret.py", "closed/b.py"], DATASET))
    for name, mode in {"secret.py": 0, "closed": 0, "a.py": 0o444}.items():
        (tmp_path / name).chmod(mode)

    def apply():
        return subprocess.run([*bound, COMMAND, "apply", tmp_path], capture_output=True, text=True)

    unsure = apply()
    assert unsure.returncode == 1 and "secret.py could not be read, and may" in unsure.stdout
    assert "secret.py: cannot be read: Permission denied" in unsure.stderr
    (tmp_path / "secret.py").unlink()
    refused = apply()
    assert refused.returncode == 2 and "a.py is read-only" in refused.stderr
    (tmp_path / "a.py").chmod(0o644)
    done = apply()
    (tmp_path / "closed").chmod(0o755)
    assert done.returncode == 0 and is_rewritten(tmp_path / "a.py")
    assert "closed: cannot be listed: Permission denied" in done.stderr


def nested(size):
    """Each is about `size` levels deep, where the rules will look."""
    inside = "lambda x: x * 2"
    branches = "".join(f"        elif index == {n}:\n            return {n}\n" for n in range(size))
    last = "        return self.transform(index)\n"
    return {
        "sum.py": DATASET.replace(inside, "lambda x: x" + " + 1" * size),
        "calls.py": DATASET.replace(inside, "lambda x: x" + ".f()" * (size // 2)),
        "minus.py": DATASET.replace(inside, f"lambda x: {'-' * size}x"),
        "choice.py": DATASET.replace(inside, "lambda x: " + "1 if x else " * size + "0"),
        "elif.py": DATASET.replace(last, f"        if index < 0:\n            pass\n{branches}"),
        "decorator.py": f"{DATASET}\n\n@f({'1 + ' * size}1)\ndef g(): pass\n",
    }


def test_nesting_just_below_the_limit_is_analysed(tmp_path):
    found, skipped = checked(write_files(tmp_path, files := nested(MAX_DEPTH - 12)))
    assert found == files.keys() and not skipped


def test_nesting_that_libcst_takes_is_rewritten(tmp_path):
    files = nested(380)
    assert "skipped" not in succeeds("apply", write_files(tmp_path, files)).stderr
    assert not any("lambda" in (tmp_path / name).read_text() for name in files)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
def test_past_the_limits_under_a_memory_cap(tmp_path):
    import resource

    sizes = (MAX_DEPTH + 2, 1500, 2500, 40_000)
    files = {f"{size}/{name}": text for size in sizes for name, text in nested(size).items()}
    files["lists.py"] = f"a = {'[' * 5000}{']' * 5000}"
    write_files(tmp_path, files | {"flat.py": f"{DATASET}a = {' or '.join('b' * 50_000)}\n"})
    write_files(tmp_path, {"table.py": f"a = [{'0,' * 4_000_000}]"})
    for name, limit in {"big.py": MAX_SOURCE_BYTES, "big.ipynb": MAX_NOTEBOOK_BYTES}.items():
        with open(tmp_path / name, "wb") as file:
            file.truncate(limit + 1)
    done = subprocess.run(
        [COMMAND, "apply", tmp_path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and is_rewritten(tmp_path / "flat.py")
    reasons = dict(line.split(": ", 2)[1:] for line in done.stderr.splitlines())
    assert all("nested" in reasons[f"skipped {name}"] for name in files)
    assert "500,000 tokens" in reasons["skipped table.py"]
    assert "limit of 10 MB" in reasons["skipped big.py"]
    assert "limit of 100 MB" in reasons["skipped big.ipynb"]
