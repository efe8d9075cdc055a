import pytest

from fixit_pickle.analysis.flow.values import RepoModule
from support.trees import findings, project_of


def resolved(files, importer):
    """The file that the importer's last import means, or None for a library."""
    project = project_of(dict.fromkeys(files, "") | importer)
    [path] = importer
    alias = max(project.modules[path].index.aliases, key=lambda alias: alias.lineno)
    modules = project.imports.imported_by(alias)
    return modules[-1].path if modules else None


@pytest.mark.parametrize(
    ("files", "importer", "expected"),
    [
        (["a/utils.py", "b/utils.py"], {"b/train.py": "import utils"}, "b/utils.py"),
        (["p/__init__.py", "p/q.py"], {"p/r.py": "from . import q"}, "p/q.py"),
        (["p/__init__.py", "p/utils.py", "utils.py"], {"p/r.py": "import utils"}, "utils.py"),
        (["src/p/__init__.py", "src/p/q.py"], {"tools/run.py": "import p.q"}, "src/p/q.py"),
        (["p/__init__.py", "p/torch.py"], {"p/r.py": "import torch"}, None),
        (["a/ns/core/q.py", "b/ns/r.py"], {"b/ns/s.py": "import ns.core.q"}, "a/ns/core/q.py"),
        (["random.py"], {"train.py": "import random"}, None),
        (
            ["x/lib/data.py", "y/lib/data.py"],
            {
                "run.py": "import sys, pathlib\n"
                "sys.path.append(str(pathlib.Path(__file__).parent / 'y' / 'lib'))\nimport data"
            },
            "y/lib/data.py",
        ),
    ],
)
def test_resolves(files, importer, expected):
    assert resolved(files, importer) == expected


def test_a_cycle_of_star_imports_ends():
    project = project_of({"a.py": "from b import *\nx", "b.py": "from a import *"})
    [read] = project.modules["a.py"].index.names["x"]
    assert project.flow.names(read) == {"?"}


def test_a_module_shadowed_by_what_it_builds_is_not_what_functions_pass_on():
    project = project_of(
        {
            "net.py": "class Net:\n    pass",
            "train.py": "import net\ndef save():\n    keep(net)\nnet = net.Net()",
        }
    )
    read = min(project.modules["train.py"].index.names["net"], key=lambda name: name.lineno)
    assert [value.cls.scope.name for value in project.flow.values(read)] == ["Net"]


@pytest.mark.parametrize(("package", "is_own"), [("kit", True), ("outer/kit", False)])
def test_a_package_that_imports_its_own_name(package, is_own):
    files = {f"{package}/__init__.py": "from kit import steps\n", f"{package}/steps.py": ""}
    project = project_of(files | {"outer/__init__.py": ""})
    values = project.flow.exported(project.modules[f"{package}/__init__.py"], "steps")
    assert [isinstance(each, RepoModule) for each in values] == [is_own]


def test_a_name_is_found_past_a_file_that_imports_it_back():
    project = project_of(
        {
            "p/__init__.py": "from p.a import *\nfrom p.b import *",
            "p/a.py": "class Scene:\n    pass",
            "p/b.py": "from p import Scene",
        }
    )
    values = project.flow.exported(project.modules["p/__init__.py"], "Scene")
    assert "Scene" in [each.scope.name for each in values if hasattr(each, "scope")]


def test_a_star_import_passes_on_nothing_from_under_a_guard():
    files = {
        "pack/__init__.py": "from .demo import *\n",
        "pack/demo.py": "if __name__ == '__main__':\n    rows = 1\n",
        "pack/rows.py": "import pickle\ndef save(x):\n    pickle.dumps(x)\n",
        "pack/use.py": "from . import rows\nrows.save(lambda: 1)\n",
    }
    assert len(findings(files, "local-callable")) == 1
