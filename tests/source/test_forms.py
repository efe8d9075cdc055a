"""However a file is spelt, it gets the same rewrite and keeps its form."""

import ast
import functools
import io
import itertools
import re
import tokenize

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from fixit_pickle.engine.plan import make_plan
from fixit_pickle.source.settings import Settings
from support.commands import git, make_repo, tool
from support.corpus import CASES
from support.samples import succeeds
from support.trees import temporary_tree

SCRIPT = """\
import torch
from torch.utils.data import DataLoader, Dataset


class Numbers(Dataset):
    def __init__(self, scale):
        self.label = "x"; self.transform = lambda x: x * scale

    def __getitem__(self, index):
        try:
            return self.transform(index)
        except ValueError:
            return 0


loader = DataLoader(Numbers(2), num_workers=2)
for batch in loader:
    print(batch)
"""


def declared(encoding, label):
    return lambda text: f"# coding: {encoding}\n{text}".replace('"x"', f'"{label}"').encode(
        encoding
    )


# Each is applied to the clean file, and to the clean file's rewrite: the results must be equal.
FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin1": declared("latin-1", "é"),
    "gbk": declared("gbk", "中文"),
    # 0x8790 is a second spelling of the character that encodes as 0x81e0.
    "cp932": lambda text: b"# coding: cp932\n# \x87\x90\n# \x81\xe0\n" + text.encode(),
    "undeclared": lambda text: b"# \xca\xfd\n" + text.encode().replace(b"h)\n", b"h)  # \xbe\n"),
    "utf8": lambda text: text.replace('"x"', '"中文\N{SNAKE}"').encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "two_spaces": lambda text: text.replace("    ", "  ").encode(),
    "form_feed": lambda text: text.replace("import torch\n", "import torch\n\f\n").encode(),
    "no_final_newline": lambda text: text.removesuffix("\n").encode(),
    "shebang": lambda text: f"#!/usr/bin/env python\n{text}".encode(),
    "future": lambda text: f"from __future__ import division\n\n{text}".encode(),
    "libcst_alters": lambda text: text.replace("ValueError:", "ValueError :").encode(),
}


def mixed(text):
    ends = itertools.cycle(["\r\n", "\n", "\n"])
    return "".join(line + next(ends) for line in text.splitlines()).encode()


@pytest.fixture(scope="module")
def rewritten(tmp_path_factory):
    files = {f"{name}/train.py": form(SCRIPT) for name, form in FORMS.items()}
    files |= {"clean/train.py": SCRIPT, "mixed/train.py": mixed(SCRIPT)}
    folder = tmp_path_factory.mktemp("forms")
    repo = make_repo(folder / "repo", files)
    (folder / "patch").write_bytes(tool("diff", repo).stdout.encode(errors="surrogateescape"))
    succeeds("apply", repo)
    return {name.partition("/")[0]: (repo / name).read_bytes() for name in files}, repo


@pytest.mark.parametrize("name", FORMS)
def test_form_is_kept_in_inserted_lines_too(rewritten, name):
    files, _ = rewritten
    clean = files["clean"].decode()
    assert "lambda" not in clean and "__main__" in clean and "environ" in clean
    assert files[name] == FORMS[name](clean)


def test_mixed_line_ends_stay_line_by_line(rewritten):
    files, _ = rewritten
    assert files["mixed"].replace(b"\r\n", b"\n") == files["clean"]
    kept = [
        line
        for line in mixed(SCRIPT).splitlines(True)
        if line.rstrip() in files["clean"].split(b"\n")
    ]
    remaining = iter(files["mixed"].splitlines(True))
    assert all(line in remaining for line in kept if line.strip())


def test_git_makes_the_same_files_of_the_patch(rewritten):
    _, repo = rewritten
    tree = git(repo, "rev-parse", "HEAD^{tree}")
    git(repo, "switch", "main")
    git(repo, "apply", "--index", repo.parent / "patch")
    assert git(repo, "write-tree") == tree


def respell(text, indent, ends, encoding, final_newline):
    """The same syntax tree in other bytes."""
    lines = text.splitlines()
    depth, starts_statement = 0, True
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        depth += {tokenize.INDENT: 1, tokenize.DEDENT: -1}.get(token.type, 0)
        if token.type == tokenize.NEWLINE:
            starts_statement = True
        elif starts_statement and token.string.strip() and token.type != tokenize.COMMENT:
            row, starts_statement = token.start[0] - 1, False
            lines[row] = indent * depth + lines[row].lstrip()
    if encoding in ("latin-1", "gbk"):
        lines[:0] = [f"# coding: {encoding}", "# \N{LATIN SMALL LETTER E WITH ACUTE}", ""]
    spelt = "".join(line + end for line, end in zip(lines, itertools.cycle(ends)))
    return (spelt if final_newline else spelt.rstrip("\r\n")).encode(encoding)


def trees_after(files):
    with temporary_tree(files) as root:
        plan = make_plan(root, Settings())
    assert not plan.skipped
    return {path: dump(data) for path, data in plan.after.items()}, len(plan.left)


def dump(data):
    tree = ast.parse(data)
    # An inserted docstring is indented as the file is.
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body[0].value.value = re.sub(r"\n\s*", "\n", node.body[0].value.value)
    return ast.dump(tree, indent=1)


@functools.cache
def clean_trees(index):
    return trees_after({path: text.encode() for path, text in CASES[index].files.items()})


@pytest.mark.parametrize("index", range(len(CASES)), ids=[case.name for case in CASES])
def test_corpus_gives_the_same_trees_however_it_is_spelt(index):
    files = CASES[index].files
    encodings = ["utf-8", "utf-8-sig"] + ["latin-1", "gbk"] * all(map(str.isascii, files.values()))

    @seed(index)
    @settings(
        max_examples=3,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(
        indent=st.sampled_from(["\t", "  ", " " * 3, " " * 4, " " * 8]),
        ends=st.lists(st.sampled_from(["\r\n", "\n"]), min_size=1, max_size=3),
        encoding=st.sampled_from(encodings),
        final_newline=st.booleans(),
    )
    def holds(**form):
        spelt = {
            path: respell(text, **form) if path.endswith(".py") else text.encode()
            for path, text in files.items()
        }
        assert trees_after(spelt) == clean_trees(index)

    holds()
