"""`check`, `diff` and `rules` through the installed command, with the real rules."""

import json

import pytest

from fixit_pickle.engine.registry import installed_rules, rule_named
from support.commands import make_repo, tool
from support.sample import FAULTY
from support.trees import write_files

TABLE = "[tool.fixit-pickle]\n"


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path, FAULTY)


def found(*args, cwd=None):
    done = tool("check", "--format", "json", *args, cwd=cwd)
    findings = json.loads(done.stdout)["findings"]
    assert done.returncode == bool(findings)
    return [(each["rule"], each["path"], each["line"]) for each in findings]


def test_text_shows_the_line_and_the_chain(repo):
    done = tool("check", cwd=repo)
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith("data/scale.py:3:22: local-callable ")
    assert "3 | self.apply = lambda x: x * 2\n" in done.stdout
    assert "-> train.py:7: sent to another process here" in done.stdout
    assert done.stdout.endswith("\n1 finding, 1 fixable.\n")


def test_quiet_prints_findings_alone(repo):
    assert tool("check", "-q", cwd=repo).stdout.endswith("`fixit-pickle apply`\n")
    clean = tool("--quiet", "check", "train.py", cwd=repo)
    assert (clean.returncode, clean.stdout, clean.stderr) == (0, "", "")


def test_files_and_subfolders(repo):
    assert found("data/scale.py", cwd=repo) == [("local-callable", "data/scale.py", 3)]
    assert found(repo / "data") == [("local-callable", "scale.py", 3)]


def test_formats_for_a_code_host(repo):
    [run] = json.loads(tool("check", repo / "data", "--format", "sarif").stdout)["runs"]
    [result] = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "local-callable"
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "data/scale.py"
    done = tool("check", repo / "data", "--format", "github")
    assert done.returncode == 1
    assert done.stdout.startswith("::error title=fixit-pickle (local-callable),file=data/scale.py,")


def test_flags_win_over_settings(repo):
    write_files(repo, {"pyproject.toml": TABLE + 'ignore = ["local-callable"]'})
    assert found(repo) == []
    assert tool("diff", repo).stdout == ""
    assert found(repo, "--select", "main-guard,local-callable") != []


def test_a_suppressed_line_is_not_rewritten(repo):
    code = FAULTY["data/scale.py"].replace("* 2", "* 2  # fixit-pickle: ignore[local-callable]")
    write_files(repo, {"data/scale.py": code})
    assert found(repo) == []
    done = tool("diff", repo)
    assert (done.returncode, done.stdout) == (0, "")


def test_a_teams_own_library_facts(tmp_path):
    settings = """
        [tool.fixit-pickle]
        handles = ["acme.connect"]
        import-roots = ["vendor"]
        workers-variable = "JOBS"
        boundaries = { "acme.Cluster().submit" = [0, "fn"] }
    """
    train = """
        from acme import Cluster
        from rows import Rows
        from torch.utils.data import DataLoader


        def main():
            Cluster().submit(fn=lambda: 1)
            Cluster().submit(Rows())
            return DataLoader([], num_workers=4)
    """
    rows = (
        "import acme\n\n\nclass Rows:\n    def __init__(self):\n        self.db = acme.connect()\n"
    )
    write_files(tmp_path, {"train.py": train, "vendor/rows.py": rows, "unused/rows.py": rows})
    assert {rule for rule, _, _ in found(tmp_path)} == {"worker-count"}
    write_files(tmp_path, {"pyproject.toml": settings})
    assert found(tmp_path, "--ignore", "worker-count") == [
        ("local-callable", "train.py", 7),
        ("lazy-handle", "vendor/rows.py", 6),
    ]
    assert "JOBS" in tool("diff", tmp_path, "--select", "worker-count").stdout


def test_a_narrow_console(tmp_path):
    code = FAULTY["data/scale.py"].replace("* 2", "* 2  # 两倍")
    write_files(tmp_path, {**FAULTY, "data/scale.py": code, "旧.py": "("})
    done = tool("check", tmp_path, env={"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 1
    assert r"x * 2  # \u4e24\u500d" in done.stdout
    assert r"skipped \u65e7.py" in done.stderr
    done = tool("check", tmp_path, "--format", "github", env={"PYTHONIOENCODING": "cp1252"})
    assert "file=旧.py::" in done.stdout


def test_output_goes_to_a_file_byte_for_byte(tmp_path):
    code = FAULTY["data/scale.py"].replace("* 2", "* 2  # é").replace("\n", "\r\n")
    files = {**FAULTY, "data/scale.py": f"# coding: latin-1\r\n{code}".encode("latin-1")}
    root, out = write_files(tmp_path / "repo", files), tmp_path / "out"
    patch = tool("diff", root).stdout.encode(errors="surrogateescape")
    assert b"# \xe9\r\n" in patch
    for command in (["diff"], ["apply", "--dry-run"]):
        out.write_text("stale")
        done = tool(*command, root, "--output", out)
        assert (done.returncode, done.stdout, out.read_bytes()) == (1, "", patch)
    done = tool("check", root, "-o", out, env={"FORCE_COLOR": "1", "PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout) == (1, "")
    assert "4 | self.apply = lambda x: x * 2  # é\n" in out.read_text("utf-8")


def test_advice_can_pass_and_the_flag_wins(tmp_path):
    write_files(tmp_path, "import torch\ndef f(x): torch.utils.data.DataLoader(x, num_workers=4)\n")
    assert tool("check", tmp_path).returncode == 1
    done = tool("check", tmp_path, "--fail-on", "error")
    assert (done.returncode, "(advice)" in done.stdout) == (0, True)
    write_files(tmp_path, {"pyproject.toml": TABLE + 'fail-on = "error"'})
    assert tool("check", tmp_path).returncode == 0
    assert tool("check", tmp_path, "--fail-on", "advice").returncode == 1
    assert tool("check", write_files(tmp_path, FAULTY)).returncode == 1


def test_unread_code_is_no_pass(tmp_path):
    done = tool("check", write_files(tmp_path, "print 'x'"), "-q", "--fail-on", "error")
    assert (done.returncode, done.stdout) == (1, "")
    assert "1 file could not be analysed" in done.stderr and "`exclude`" in done.stderr


def test_a_file_whose_name_looks_like_an_option(tmp_path):
    write_files(tmp_path, {"-d/a.py": "(", "--output=b.py": "(", "b.py": "kept = 1\n"})
    done = tool("check", "--format", "json", "-d/a.py", "--output=b.py", cwd=tmp_path)
    assert set(json.loads(done.stdout)["unread"]) == {"--output=b.py", "-d/a.py"}
    assert (tmp_path / "b.py").read_text() == "kept = 1\n"


@pytest.mark.parametrize("command", ["check", "diff"])
def test_a_file_that_does_not_parse_is_named_and_the_rest_goes_on(repo, command):
    write_files(repo, {"old.py": "x = 1\n\nprint 'x'\n"})
    done = tool(command, repo)
    assert done.returncode == 1
    assert "warning: skipped old.py: Python 3." in done.stderr
    assert "cannot parse line 3: Missing parentheses in call to 'print'" in done.stderr
    assert "data/scale.py" in done.stdout


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["check", ".", "absent"], "absent does not exist"),
        (["diff", "absent"], "absent does not exist"),
        (["diff", "--output", "absent/a.patch"], "No such file"),
        (["apply", "--output", "a.patch"], "add --dry-run"),
        (["check", "--select", "main-gaurd"], "'main-gaurd'; did you mean 'main-guard'?"),
        (["diff", "--ignore", "E501"], "unknown rule 'E501'; choose from async-keyword, "),
        (["check", "--select", ""], "need the name of a rule"),
        (["rules", "lazy_handle"], "did you mean 'lazy-handle'?"),
    ],
)
def test_refusals(tmp_path, args, message):
    done = tool(*args, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert line.startswith("error: ")
    assert message in line


def test_an_unknown_rule_in_the_settings_names_the_file(tmp_path):
    write_files(tmp_path, {"pyproject.toml": TABLE + 'ignore = ["statedict"]'})
    done = tool("check", tmp_path)
    assert done.returncode == 2
    assert "pyproject.toml" in done.stderr
    assert "did you mean 'state-dict'?" in done.stderr


def test_rules():
    listed = [line.split()[0] for line in tool("rules").stdout.splitlines()]
    assert listed == [rule.name for rule in installed_rules()]
    rule, shown = rule_named("main-guard"), tool("rules", "main-guard").stdout
    assert shown.index("\nBefore\n") < shown.index("\nAfter\n")
    assert all(line in shown for line in [*rule.errors, *rule.after.splitlines()])
