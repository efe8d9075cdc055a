import pytest

from fixit_pickle.errors import Refusal
from fixit_pickle.source.settings import Settings, load_settings
from support.manual import code_blocks
from support.trees import write_files

TABLE = "[tool.fixit-pickle]\n"
SIMPLE = TABLE + 'ignore = ["main-guard"]\n'


def settings_of(root, text, below=""):
    write_files(root, {"pyproject.toml": text, "src/a/b/x.py": "", ".git/HEAD": ""})
    return load_settings(root / below)


def test_the_example_in_the_manual(tmp_path):
    assert settings_of(tmp_path, code_blocks("settings.md", "toml")[0]) == Settings(
        ignore=("worker-count",),
        exclude=("third_party/", "/scripts/old_*.py"),
        import_roots=("src",),
        fail_on="error",
        workers_variable="NUM_WORKERS",
        boundaries={"acme.jobs.submit": (0, "fn")},
        handles=("acme.storage.connect",),
    )


@pytest.mark.parametrize(
    "text",
    [
        SIMPLE.encode("utf-8-sig"),
        SIMPLE.encode("utf-16"),
        SIMPLE.replace("\n", "\r\n").encode(),
        f"# café\n{SIMPLE}".encode("cp1252"),
        '[ tool . "fixit-pickle" ]\nignore = [" main-guard "]',
        'tool.fixit-pickle.ignore = ["main-guard"]',
        '[tool]\nfixit-pickle.ignore = ["main-guard"]',
        'tool = { fixit-pickle = { ignore = ["main-guard"] } }',
    ],
)
def test_other_ways_to_write_the_same(tmp_path, text):
    assert settings_of(tmp_path, text) == Settings(ignore=("main-guard",))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[tool.ruff]\nline-length = 100",
        '[project]\nname = "fixit-pickle"\ndependencies = ["fixit-pickle"]',
        '[tool.fixit]\nenable = ["fixit.rules"]\nexclude = ["a"]',
        '[tool.tox.env.fixit-pickle]\ncommands = [["fixit-pickle", "check"]]',
        '[project.entry-points."fixit_pickle.rules"]\nmine = "acme:RULE"',
        '[tool.poetry.dependencies]\nfixit-pickle = { path = ".." }',
    ],
)
def test_a_file_with_nothing_of_ours(tmp_path, text):
    assert settings_of(tmp_path, text) == Settings()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "selct = []", "unknown setting 'selct'; did you mean 'select'?"),
        (TABLE + "import_roots = []", "did you mean 'import-roots'?"),
        (TABLE + "colour = 1", "choose from boundaries, effort, exclude,"),
        (TABLE + 'fail-on = "warning"', '`fail-on` must be "advice" or "error"'),
        (TABLE + 'select = "main-guard"', "`select` must be a list of strings"),
        (TABLE + "select = []", "`select` is empty"),
        (TABLE + "exclude = [1]", "`exclude` must be a list of strings"),
        (TABLE + 'exclude = [""]', "empty string"),
        (TABLE + r'exclude = ["old\train.py"]', "write / in paths"),
        (f'{TABLE}exclude = ["café"]'.encode("cp1252"), "save the file as UTF-8"),
        (TABLE + 'import-roots = ["lib"]', "'lib', which is not a folder of the project"),
        (TABLE + 'import-roots = [".."]', "not a folder of the project"),
        (TABLE + "workers-variable = 'A\")'", "must name an environment variable"),
        (TABLE + 'handles = ["connect"]', "needs full dotted names"),
        (TABLE + 'boundaries = ["a.b"]', "must be a table"),
        (TABLE + 'boundaries = { "a.b" = [true] }', "positions and keywords"),
        (TABLE + 'boundaries = { "a.b" = [-1] }', "positions and keywords"),
        (TABLE + "trust-checkpoints = true", "pass --trust-checkpoints"),
        (TABLE + "select = [", "is not valid TOML"),
        ("[tool.fixit_pickle]", "rename [tool.fixit_pickle] to [tool.fixit-pickle]"),
        ("[[tool.fixit-pickle]]", "as one table"),
        ("not TOML [", "is not valid TOML"),
        (b"[project]\n" + SIMPLE.encode("utf-16-le"), "part of it is UTF-16"),
        *((f"[tool.fixit-pickle]\neffort = {n}", "from 1 to 100") for n in (0, 101, 1.5, "true")),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="long"),
        pytest.param("a." * 20_000 + "a = 1", "10,000 dots", id="dotted"),
        *(
            (f'[{header}]\nexclude = ["a"]', f"rename [{header}] to")
            for header in """tools.fixit-pickle fixit-pickle Tool.fixit-pickle tool.fixit-pikle
            tool.fixit.pickle tool.ruff.fixit-pickle project.tool.fixit-pickle 'tool.fixit-pickle'
            tool.pickle-fixit tol.FixitPickle""".split()
        ),
        ('[tool.fixit-pikle.boundaries]\n"a.b" = [0]', "rename [tool.fixit-pikle] to"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(Refusal) as refusal:
        settings_of(tmp_path, text)
    assert message in str(refusal.value)
    assert "pyproject.toml" in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("setup.cfg", "[metadata]\nname = a\n[tool:fixit-pickle]\nexclude = a"),
        ("tox.ini", "[fixit_pickle]\nexclude =\n  a"),
        ("pyproject.toml.txt", SIMPLE),
        ("fixit-pickle.toml", 'exclude = ["a"]'),
        (".fixit-pickle.toml", SIMPLE),
    ],
)
def test_settings_in_another_file_are_refused(tmp_path, name, text):
    with pytest.raises(Refusal, match=f"{name}: move the settings"):
        load_settings(write_files(tmp_path, {name: text}))


def test_a_task_named_after_the_tool_is_no_setting(tmp_path):
    files = {"tox.ini": "[testenv:fixit-pickle]\ndeps = fixit-pickle", "setup.cfg": "broken\n ["}
    assert load_settings(write_files(tmp_path, files)) == Settings()


def test_boundary_without_quotes(tmp_path):
    settings = settings_of(tmp_path, TABLE + "boundaries.acme.jobs.submit = [1]")
    assert settings.boundaries == {"acme.jobs.submit": (1,)}


def test_windows_paths(tmp_path):
    text = TABLE + r"exclude = ['.\old\*.py', 'a\[1\].py']" + "\n" + r"import-roots = ['src\a']"
    settings = settings_of(tmp_path, text)
    assert settings.exclude == ("/old/*.py", r"a\[1\].py")
    assert settings.import_roots == ("src/a",)


@pytest.mark.parametrize(
    ("pattern", "inside"),
    [
        ("*_old.py", ["*_old.py"]),
        ("src/a/b/", ["/b/"]),
        ("!/s*/a/keep.py", ["!/keep.py"]),
        ("**/a/x.py", ["/x.py", "**/a/x.py"]),
        ("docs/conf.py", []),
        ("/src", []),
        ("src/a/*", []),
    ],
)
def test_patterns_seen_from_a_subfolder(tmp_path, pattern, inside):
    settings = settings_of(tmp_path, TABLE + f"exclude = [{pattern!r}]", below="src/a")
    assert list(settings.exclude) == inside


def test_import_roots_seen_from_a_subfolder(tmp_path):
    text = TABLE + 'import-roots = ["src", "src/a", "src/a/b"]'
    assert settings_of(tmp_path, text, below="src/a").import_roots == ("", "b")


def test_the_search_passes_other_files_and_stops_at_the_repository(tmp_path):
    write_files(tmp_path, {"pyproject.toml": SIMPLE, "a/pyproject.toml": "", "b/.git": ""})
    assert load_settings(tmp_path / "a").ignore == ("main-guard",)
    assert load_settings(tmp_path / "b") == Settings()


def test_flags_win():
    file = Settings(select=("a", "b"), ignore=("c",))
    assert file.with_flags([], []) == file
    assert file.with_flags(["c", "d"], []) == Settings(select=("c", "d"))
    assert file.with_flags([], ["b"]) == Settings(select=("a", "b"), ignore=("c", "b"))
