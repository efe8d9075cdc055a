"""Lists as people and spreadsheets save them."""

import codecs

import pytest

from fixit_pickle.bulk.list_file import MAX_BYTES, MAX_LINES
from fixit_pickle.bulk.server import Server
from fixit_pickle.bulk.sources import Filter, Finder
from fixit_pickle.errors import Refusal
from support.lab import column

LIST = "# ours\n\n  a  \nb # why, then\n\"with space\"\n'c #1' # quoted\nc#/caf\u00e9\nx, y"
NAMES = ["a", "b", "with space", "c #1", "c#/caf\u00e9", "x, y"]
URL = "https://git.example/lab/r"


@pytest.fixture
def read(tmp_path):
    """Gives each entry's source, or why it failed."""
    for name in NAMES:
        (tmp_path / name / ".git").mkdir(parents=True)

    def read(data):
        (tmp_path / "list").write_bytes(data.encode() if isinstance(data, str) else data)
        server, work = Server.at("https://git.example"), tmp_path / "work"
        finder = Finder(server, pytest.fail, work, Filter(), False, read.warnings.append)
        found = finder.find([str(tmp_path / "list")])
        return [f"{each.name}: {each.failed}" if each.failed else each.source for each in found]

    read.warnings = []
    return read


@pytest.mark.parametrize(
    "data",
    [
        LIST.encode(),
        LIST.replace("\n", "\r\n").encode("utf-8-sig"),
        LIST.replace("\n", "\r").encode(),
        LIST.encode("utf-16"),
        LIST.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + LIST.encode("utf-16-be"),
        b"# caf\xe9\n" + LIST.replace("b #", "\ufeffb\u00a0 #").encode() + b"\x1a",
    ],
)
def test_reads_plain_text_however_it_was_saved(read, data):
    assert (read(data), read.warnings) == (NAMES, [])


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "sheet",
    [
        "a|\nURL|\n",
        "|a||\n|||\n\n|URL||\n",
        "Repository\na\nURL\n",
        "OWNER|CLONE_ADDRESS\nada|a\nbob|URL\n",
        'sep=|\nrepo|notes\na|"one, two; three"\nURL|x\n',
        "a|2030-01-02T10:00:00Z|see:below\nURL|2030-01-03T10:00:00Z|12:30\n",
        "Vision/NLP repositories||\n||\nid|Repo|mail\n1|a|ada@lab.example\n2|URL|bob@lab.example\n",
        "Exported 01/02/2030\na\nURL\n",
        "Propri\u00e9taire|D\u00e9p\u00f4t\nada|a\nbob|URL\nTotal|\n",
        '"repo"|"notes"\n"a"|"first line\nb\n""third"""\n "URL" | ""\n',
        "repo|owner\na|ada\nrepo|owner\nURL|bob\n",
        "url|ssh\na|./a/\nURL|git@git.example:lab/r.git\n",
    ],
)
def test_a_spreadsheet_reads_like_a_clean_list(read, sheet, delimiter):
    sheet = sheet.replace("|", delimiter).replace("URL", URL)
    assert read(sheet) == ["a", URL]


@pytest.mark.parametrize(
    "sheet", ["typo\na\n", "repo\ntypo\na\n", "a\ntypo\n", "x,old/typo\ny,a\n", "x,a\nold/typo,\n"]
)
def test_a_mistyped_repository_is_no_header(read, sheet):
    assert sorted(read(sheet)) == ["a", "typo: does not exist"]


def test_a_name_before_an_ssh_address_is_no_login(read):
    assert read("ada,git@git.example:a\nbob,git@git.example:b\n") == [
        "git@git.example:a",
        "git@git.example:b",
    ]


def test_a_row_that_is_left_out_is_named(read):
    assert read("my typo,\na,ada\n,bob\n") == ["a"]
    title, empty = read.warnings
    assert "line 1 is taken for a title or a header: 'my typo'" in title
    assert "line 3 is left out" in empty


def test_a_row_in_another_encoding_names_the_cause(read):
    assert "line 2: holds a NUL, or a byte that is not UTF-8" in read(b"a\nc#/caf\xe9\n")[1]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (f"old,new\na,{URL}1\nb,{URL}2\n", "columns 1 and 2"),
        ("name;owner\ngan;ada\n", "no column"),
        (b"PK\3\4\0\0", r"\.xlsx"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "save the list as CSV"),
        pytest.param("a\n" * (MAX_LINES + 1), "100,000 lines", id="lines"),
        pytest.param("a" * (MAX_BYTES + 1), "10 MB", id="bytes"),
    ],
)
def test_refuses_with_the_cause(read, data, said):
    with pytest.raises(Refusal, match=said):
        read(data)


def test_an_owner_that_cannot_be_listed_is_one_failure_whatever_is_chosen(lab):
    lab.add("a")
    (lab.root / "list").write_text("github:nobody\nGitHub:lab\n")
    entries = lab.run(lab.root / "list", wanted=Filter(only=["a"]))
    assert column(entries, "status") == {"github:nobody": "failed", "a": "changed"}
