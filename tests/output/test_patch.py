"""The patch is checked by giving it to git."""

import pytest

from fixit_pickle.output.patch import unified_diff
from support.commands import git
from support.trees import write_files

TABLE = b"".join(b"    %d,\n" % (number % 150) for number in range(60_000))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"a\n" + TABLE, b"b\n" + TABLE),
        (TABLE + b"a\n" + TABLE, TABLE + b"b\nc\n" + TABLE),
        (TABLE + b"a", TABLE + b"a\nb"),
        (b"a\r\n\f\nb\rc\n", b"a\r\nx\r\n\f\nb\rd\n"),
    ],
    ids=["above a table", "between tables", "no final newline", "odd line ends"],
)
def test_git_applies_it_at_the_stated_lines(tmp_path, old, new):
    write_files(tmp_path, {"a.py": old, "patch": unified_diff({"a.py": old}, {"a.py": new})})
    git(tmp_path, "apply", "patch")
    assert (tmp_path / "a.py").read_bytes() == new
    first_change = next(n for n, line in enumerate(old.split(b"\n")) if line.startswith(b"a"))
    assert b"@@ -%d," % max(first_change - 2, 1) in (tmp_path / "patch").read_bytes()
