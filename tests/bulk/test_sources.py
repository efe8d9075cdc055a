"""Nothing here is cloned: URLs are only read."""

import pytest

from fixit_pickle.bulk.server import Server
from fixit_pickle.bulk.sources import Filter, Finder
from fixit_pickle.errors import Refusal
from support.commands import posix


@pytest.fixture
def find(tmp_path):
    def find(*sources, **wanted):
        server, work = Server.at("https://git.example"), tmp_path / "work"
        finder = Finder(server, pytest.fail, work, Filter(**wanted), False, find.warnings.append)
        return finder.find([str(source) for source in sources])

    find.warnings = []
    return find


def make(root, *names):
    for name in names:
        (root / name / ".git").mkdir(parents=True)


def test_spellings_of_one_repository_count_once(tmp_path, find):
    make(tmp_path, "repos/a")
    lines = [
        *("repos/a", "./repos/a/", "repos\\a", "repos/a/.git"),
        (tmp_path / "repos/a").as_uri(),
        *("https://git.example/lab/b", "https://GIT.example:443/Lab/B.git/"),
        *("git@git.example:lab/b.git", "ssh://git@git.example:2222/lab/b"),
        "https://other.example/lab/b",
    ]
    (tmp_path / "list").write_text("\n".join(lines))
    found = find(tmp_path / "list", tmp_path / "repos")
    assert [(r.name, r.full_name) for r in found] == [
        ("a", None),
        ("lab/b", "lab/b"),
        ("lab/b", None),
    ]
    assert len({repository.key for repository in found}) == 3


@posix
def test_a_link_counts_as_its_target(tmp_path, find):
    make(tmp_path, "a")
    (tmp_path / "link").symlink_to("a")
    assert [r.name for r in find(tmp_path / "link", tmp_path / "a")] == ["a"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("missing", "does not exist"),
        ("--upload-pack=x", "does not exist"),
        ("ext::sh", "does not exist"),
        (".", "not a git repository"),
        ("ftp://git.example/a", "not an https"),
        ("ssh://-oOption/a", "does not name a host"),
        ("https://git.example", "does not name a host"),
        ("<https://me:secret@git.example:8443/a>", "does not exist"),
        ("git clone https://me:secret@git.example:8443/a", "does not exist"),
        ("https://git.example:port/a", "not a valid"),
        ("https://git.example/a https://git.example/b", "one repository on each line"),
        ("github:lab/repo", "write github:OWNER"),
        ("nul\0", "holds a NUL"),
        ("~\0/a", "holds a NUL"),
        ("file:///%00", "does not exist"),
        pytest.param("x/" * 2000, "does not exist", id="long-path"),
        pytest.param("x" * 200_000, "characters long", id="long-line"),
        ('"unclosed', "does not exist"),
        ("https://git.example/a,https://git.example/b", "one on each line"),
    ],
)
def test_a_bad_line_is_one_failure(tmp_path, find, line, reason):
    (tmp_path / "list").write_text(f'git@git.example:one\n{line}\n"https://git.example/two"\n')
    before, bad, after = find(tmp_path / "list")
    assert reason in bad.failed
    assert (before.failed, after.failed) == (None, None)


def test_a_listed_repository_that_holds_the_work_folder_is_one_failure(tmp_path, find):
    make(tmp_path, ".", "a")
    (tmp_path / "list").write_text(".\na\n")
    bad, good = find(tmp_path / "list")
    assert "would be inside" in bad.failed
    assert not good.failed


def test_searches_a_folder_and_filters_by_name(tmp_path, find):
    make(tmp_path, "gan", "vision/GAN-2", "vision/gan-old", "gan/vendored", "work/clones/x")
    (tmp_path / "notes").mkdir()
    assert [(each.name, each.skipped) for each in find(tmp_path)] == [
        ("gan", None),
        ("notes", "not a git repository"),
        ("vision/GAN-2", None),
        ("vision/gan-old", None),
    ]
    chosen = find(tmp_path, only=["gan*"], skip=["*-old"])
    assert [each.name for each in chosen] == ["gan", "vision/GAN-2"]
    with pytest.raises(Refusal, match="none of the 4"):
        find(tmp_path, only=["nothing"])


def test_refuses_sources_that_cannot_be_meant(tmp_path, find):
    (tmp_path / "empty").write_text("# none\n")
    (tmp_path / "sheet").write_bytes(b"\x7fELF\2\0\0")
    for source, said in [
        (tmp_path / "typo", "does not exist"),
        (tmp_path / "empty", "no repositories"),
        (tmp_path / "sheet", "plain text"),
        (tmp_path, "holds none"),
        ("github:lab/repo", "--only"),
    ]:
        with pytest.raises(Refusal, match=said):
            find(source)
    make(tmp_path, ".")
    with pytest.raises(Refusal, match="would be inside"):
        find(tmp_path)


@pytest.mark.parametrize(
    ("given", "api", "git"),
    [
        ("https://api.hub.example", "https://api.hub.example", "https://hub.example"),
        ("https://hub.example/", "https://hub.example/api/v3", "https://hub.example"),
        ("https://hub.example:8/api/v3/", "https://hub.example:8/api/v3", "https://hub.example:8"),
    ],
)
def test_takes_the_address_of_the_api_or_of_the_site(given, api, git):
    assert Server.at(given) == Server(api, git)


@pytest.mark.parametrize("url", ["hub.example", "http://hub.example", "https://a:b@hub.example"])
def test_refuses_a_server_that_would_expose_the_token(url):
    with pytest.raises(Refusal, match="--github-url"):
        Server.at(url)
