"""Copies of source, and secrets in URLs. Every URL that git is given is on loopback."""

import os
import tarfile
from pathlib import Path

import pytest

from fixit_pickle.bulk.address import for_git, without_secrets
from fixit_pickle.bulk.credentials import scrubbed
from support.commands import git, make_repo, posix, tool
from support.lab import OLD, column

SPELLINGS = """\
http://me:S3CRET@HOST/a
HTTP://S3CRET@HOST/a
http://S3CRET:x-oauth-basic@HOST/a
http://me:S3CRET/S3CRET@HOST/a
http://me:S3CRET@S3CRET/S3CRET@HOST/a
http://me:S3CRET#S3CRET?S3CRET@HOST/a
http://me:S3CRET S3CRET@HOST/a
http://me:S3CRET #S3CRET@HOST/a
http://me:S3CRET,S3CRET;'S3CRET@HOST/a
http://me:12/S3CRET@HOST/a
http://S3CRET/S3CRET@HOST/a
http://me%3AS3CRET%40HOST/a
http://HOST/a?private_token=S3CRET
http://HOST/a?user=me@S3CRET.example&token=S3CRET
http://me:S3CRET@HOST/a?user=me@x/y&token=S3CRET
http://HOST/a#S3CRET
http://HOST/a;token=S3CRET
http://me:S3CRET
http:/me:S3CRET@HOST/a
http//me:S3CRET@HOST/a
<http://me:S3CRET@HOST/a>
git clone http://me:S3CRET@HOST/a
git+https://S3CRET@HOST/a
ftp://me:S3CRET@HOST/a
git://S3CRET@HOST/a
ssh://S3CRET@HOST/b
ssh://me:S3CRET@HOST/c
S3CRET@127.0.0.1:d
me:S3CRET@127.0.0.1:e
git@127.0.0.1:f?token=S3CRET
S3CRET:x@localhost/a
localhost/a?token=S3CRET
file://me:S3CRET@/missing
file:///missing?token=S3CRET
github:S3CRET@lab
"""


def open_to_others(folder):
    for path in folder.iterdir():
        if path.stat().st_mode & 0o077:
            yield from open_to_others(path) if path.is_dir() else [path.name]


@pytest.fixture
def no_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.usefixtures("no_umask")
@posix
def test_what_it_makes_is_private_but_not_what_it_pushes(lab):
    bare = lab.add("a")
    lab.run(push=True)
    assert [each.stat().st_mode & 0o777 for each in (lab.work, lab.root / "report")] == [0o700] * 2
    assert all(path.stat().st_mode & 0o004 for path in bare.rglob("*"))


@pytest.mark.usefixtures("no_umask")
@posix
def test_a_folder_that_was_there_keeps_its_mode_and_shows_nothing(lab):
    fixtures = Path(__file__).with_name("fixtures")
    with tarfile.open(fixtures / "work-v1.tar.gz") as archive:
        archive.extractall(lab.root, filter="data")
    (lab.work / "report").mkdir()
    (lab.work / "report/report.json").write_bytes((fixtures / "report-v1.json").read_bytes())
    (lab.work / "report/index.html").write_text("mine")
    lab.add("a")
    lab.run(report=lab.work)
    assert sorted(open_to_others(lab.work)) == [".gitignore", "index.html"]
    assert (lab.work.stat().st_mode & 0o777, (lab.work / "index.html").stat().st_mode & 0o777) == (
        0o777,
        0o600,
    )


def assert_no_secret(done, folder):
    assert "s3cret" not in (done.stdout + done.stderr).lower()
    for path in folder.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        assert b"s3cret" not in (bytes(path.relative_to(folder)) + content).lower(), path


@pytest.mark.parametrize("form", ["{}", 'ada;"{}";S3CRET'])
def test_no_spelling_in_a_list_leaks(lab, github, form):
    lines = SPELLINGS.replace("HOST", github.origin.removeprefix("http://")).splitlines()
    (lab.root / "list").write_text("\n".join(map(form.format, lines)))
    done = tool("bulk", "list", "--workdir", lab.work)
    assert done.returncode == 1, done.stderr
    assert_no_secret(done, lab.work)


@pytest.mark.parametrize("option", ["--github-url", "--scheduler"])
@pytest.mark.parametrize("url", ["me:S3CRET@HOST", "me:S3CRET/x@HOST", "HOST/v3?token=S3CRET"])
def test_an_option_with_a_secret_is_refused(lab, github, option, url):
    url = "http://" + url.replace("HOST", github.origin.removeprefix("http://"))
    done = tool("bulk", lab.add("a"), option, url)
    assert (done.returncode, option in done.stderr) == (2, True)
    assert_no_secret(done, lab.work)


def test_the_origin_of_a_working_copy_is_used_without_its_secrets(lab, github):
    lab.add("a")
    origin = github.origin.replace("://", "://me:S3CRET/x@") + "/lab/a.git?token=S3CRET"
    git(make_repo(lab.root / "copy", OLD), "remote", "add", "origin", origin)
    done = tool("bulk", "copy", "--open-prs", "--select=probe", "--workdir", lab.work)
    assert done.returncode == 0, done.stderr
    assert_no_secret(done, lab.work)
    assert "S3CRET" not in repr(github.pulls[0])


@posix
def test_ssh_gets_the_user_name_and_nothing_else_does(lab, monkeypatch):
    lab.add("a")
    ssh = lab.root / "ssh"
    ssh.write_text(f'#!/bin/sh\necho "$1: denied" >&2; cd {lab.remotes}; exec sh -c "$2"\n')
    ssh.chmod(0o755)
    own = {"GIT_SSH": str(ssh), "GIT_SSH_VARIANT": "simple", "GIT_ALLOW_PROTOCOL": "ssh"}
    done = tool("bulk", *(f"S3CRET@127.0.0.1:{n}" for n in "ab"), "--workdir", lab.work, env=own)
    assert "1 with rewrites, 1 failed" in done.stdout
    assert "127.0.0.1: denied" in done.stderr
    assert_no_secret(done, lab.work)
    assert for_git("SSH://ada:word@host/a?x") == "ssh://ada@host/a"


def test_a_url_in_a_message_loses_its_secrets():
    said = "fatal: unable to access 'https://me:a b/c@host/a?t=x/': 403, from HTTP://t@h:1/b#c now"
    assert scrubbed(said) == "fatal: unable to access 'https://host/a': 403, from HTTP://h:1/b now"


@pytest.mark.parametrize("url", ["git@host:a/b.git", "ssh://git@[::1]:22/a", "https://host/a%40b"])
def test_a_url_without_secrets_stays_as_it_is(url):
    assert without_secrets(url) == for_git(url) == url


def test_an_at_sign_in_a_path_never_leads_to_another_host(lab, github):
    entries = lab.run(f"{github.origin}/lab/a@localhost/b")
    assert ["write an @ as %40" in each for each in column(entries, "reason").values()] == [True]
