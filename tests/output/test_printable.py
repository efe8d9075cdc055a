"""Names and source from a repository stay text."""

import pytest

from fixit_pickle.errors import printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("données/数据 a::b #[1].py", "données/数据 a::b #[1].py"),
        ("a\x1b[2J\x9b\r\n.py", r"a\x1b[2J\x9b\r\n.py"),
        ("a\u202e\u2028\udcff.py", r"a\u202e\u2028\udcff.py"),
        ("  ::error::x.py", r"  \x3a:error::x.py"),
        ("a ##[error] ###vso[task]", r"a \x23#[error] #\x23#vso[task]"),
    ],
)
def test_printable(text, shown):
    assert printable(text) == printable(shown) == shown
