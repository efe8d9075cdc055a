"""Time whole fixit-pickle processes against what they are compared with. Needs an idle machine.

    python benchmarks/speed.py [--cache DIR] [--runs 5] [--without-torchfix] [TREE...]

Installs this checkout, TorchFix and the input packages under DIR. Prints the table of
docs/performance.md, and exits 1 if a target is missed. Each TREE is a large repository to time too.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
INPUTS = ("timm==1.0.32", "torchvision==0.29.1")
COMMITS = 100
TEN_FILES = {
    "correct": (
        "guard-present-in-other-spellings",
        "handle-already-lazy-three-ways",
        "value-only-looks-like-a-module",
    ),
    "faulty": ("mixed-lmdb-code-prior", "mixed-pose-transfer"),
}
PARSE_ALL = """
import ast, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    ast.parse(path.read_bytes())
"""
HOLD_ALL = """
import ast, gc, pathlib, sys
gc.disable()
trees = [ast.parse(path.read_bytes()) for path in pathlib.Path(sys.argv[1]).rglob("*.py")]
"""
FAULTY = """from torch.utils.data import DataLoader


def make(rows, workers):
    return DataLoader(rows, num_workers=workers, collate_fn=lambda batch: batch[0])
"""
BASE = """from torch.utils.data import DataLoader, Dataset


class Base(Dataset):
    def __init__(self, step):
        self.step = step

    def __getitem__(self, index):
        return self.step(index)


def load(rows, workers):
    return DataLoader(rows, num_workers=workers)
"""
PART = """from base import Base, load


class Rows{0}(Base):
    pass


class Clock{0}:
    def __init__(self, other):
        self.step = other.step


def main(scale, workers):
    return load(Rows{0}(lambda index: index * scale), workers)
"""
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{role}_NAME": "Benchmark" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "benchmark@example.com" for role in ("AUTHOR", "COMMITTER")},
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0


class Row(NamedTuple):
    measure: str
    ours: float
    other: float
    result: str
    target: str
    is_met: bool


def run(*command: object, cwd: Path | None = None) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{command} exited with {process.returncode}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def side_by_side(runs: int, *contenders: Callable[[], Cost]) -> list[Cost]:
    """Medians of interleaved runs, so that a drift of the machine falls on all alike."""
    rounds = [[contender() for contender in contenders] for _ in range(runs)]
    return [
        Cost(statistics.median(c.seconds for c in costs), max(c.megabytes for c in costs))
        for costs in zip(*rounds, strict=True)
    ]


def install(folder: Path, requirement: str) -> Path:
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", requirement], check=True)
    return folder / "bin"


def at_most(measure: str, ours: float, other: float, limit: int) -> Row:
    ratio = ours / other
    return Row(measure, ours, other, f"{ratio:.1f}x", f"at most {limit}x", ratio <= limit)


def copy_sources(source: Path, target: Path) -> Path:
    shutil.copytree(source, target / source.name, ignore=shutil.ignore_patterns("*.pyc", "*.so"))
    return target


def large_trees(tools: Path, both: Path, work: Path, runs: int) -> Iterator[Row]:
    tool, one = tools / "fixit-pickle", copy_sources(both / "torchvision", work / "one")
    ours, parse = side_by_side(
        runs, lambda: run(tool, "diff", both), lambda: run(tools / "python", "-c", PARSE_ALL, both)
    )
    yield at_most("`diff` on timm and torchvision / `ast.parse`", ours.seconds, parse.seconds, 3)
    for number in range(10):
        copy_sources(both / "torchvision", work / "ten" / f"copy{number}")
    ten, single = side_by_side(
        min(runs, 3), lambda: run(tool, "diff", work / "ten"), lambda: run(tool, "diff", one)
    )
    row = at_most("ten copies of torchvision / one", ten.seconds, single.seconds, 11)
    yield row._replace(
        result=f"{row.result}, {ten.megabytes:.0f} MB",
        target=f"{row.target}, under 1,500 MB",
        is_met=row.is_met and ten.megabytes < 1500,
    )


def tangled_tree(tools: Path, tree: Path, runs: int) -> Iterator[Row]:
    parse, check, diff = side_by_side(
        min(runs, 3),
        lambda: run(tools / "python", "-c", HOLD_ALL, tree),
        lambda: run(tools / "fixit-pickle", "check", tree),
        lambda: run(tools / "fixit-pickle", "diff", tree),
    )
    for command, ours, limit in (("check", check, 5), ("diff", diff, 8)):
        row = at_most(
            f"`{command}` on {tree.name} / every tree", ours.seconds, parse.seconds, limit
        )
        memory = ours.megabytes / parse.megabytes
        yield row._replace(
            result=f"{row.result}, memory {memory:.1f}x",
            target=f"{row.target}, memory 2x",
            is_met=row.is_met and memory <= 2,
        )


def connected(tools: Path, work: Path, runs: int) -> Row:
    """Each part adds a subclass, a caller, and a namesake of the base class's attribute."""
    for parts in (40, 400):
        (folder := work / f"connected{parts}").mkdir()
        (folder / "base.py").write_text(BASE)
        for number in range(parts):
            (folder / f"part{number}.py").write_text(PART.format(number))
    tenfold, single = side_by_side(
        min(runs, 3),
        lambda: run(tools / "fixit-pickle", "diff", work / "connected400"),
        lambda: run(tools / "fixit-pickle", "diff", work / "connected40"),
    )
    return at_most("400 connected parts / 40", tenfold.seconds, single.seconds, 12)


def against_torchfix(tools: Path, torchfix: Path, one: Path, runs: int) -> Row:
    [ours] = side_by_side(runs, lambda: run(tools / "fixit-pickle", "diff", one))
    other = run(torchfix / "torchfix", "--select=ALL", one).seconds
    ratio = other / ours.seconds
    measure = "`diff` on torchvision / `torchfix --select=ALL`"
    return Row(measure, ours.seconds, other, f"{ratio:.0f}x faster", "at least 30x", ratio >= 30)


def start_up(tools: Path, work: Path, runs: int) -> Iterator[Row]:
    for name, cases in TEN_FILES.items():
        for case in cases:
            shutil.copytree(ROOT / "corpus" / case / "repo", work / name / case)
        assert len(list((work / name).rglob("*.py"))) == 10
    usage, correct, faulty, typer = side_by_side(
        runs * 4,
        lambda: run(tools / "fixit-pickle", "--help"),
        lambda: run(tools / "fixit-pickle", "check", work / "correct"),
        lambda: run(tools / "fixit-pickle", "check", work / "faulty"),
        lambda: run(tools / "python", "-c", "import typer"),
    )
    yield at_most("`--help` / `import typer`", usage.seconds, typer.seconds, 3)
    yield at_most(
        "`check` on ten correct files / `import typer`", correct.seconds, typer.seconds, 3
    )
    yield at_most("`check` on ten faulty files / `import typer`", faulty.seconds, typer.seconds, 3)


def committing(tools: Path, work: Path, runs: int) -> Row:
    def repository() -> Path:
        repo = Path(tempfile.mkdtemp(dir=work))
        for number in range(COMMITS):
            (repo / f"data{number}.py").write_text(FAULTY)
        for arguments in (["init"], ["add", "."], ["commit", "-m", "Original"]):
            run("git", *arguments, cwd=repo)
        return repo

    def plain() -> Cost:
        repo, seconds = repository(), 0.0
        for path in sorted(repo.glob("*.py")):
            path.write_text(FAULTY + "\n")
            seconds += run("git", "add", path.name, cwd=repo).seconds
            seconds += run("git", "commit", "-m", "Edit", cwd=repo).seconds
        return Cost(seconds)

    apply, diff, git = side_by_side(
        min(runs, 3),
        lambda: run(tools / "fixit-pickle", "apply", repository()),
        lambda: run(tools / "fixit-pickle", "diff", repository()),
        plain,
    )
    measure = "what `apply` adds for 100 commits / `git add` and `git commit`"
    return at_most(measure, apply.seconds - diff.seconds, git.seconds, 5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "fixit-bench"))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--without-torchfix", action="store_true", help="it takes a minute")
    parser.add_argument("trees", nargs="*", type=Path, metavar="TREE")
    args = parser.parse_args()
    tools, both = install(args.cache / "tool", str(ROOT)), args.cache / "both"
    if not both.exists():
        pip = [tools / "pip", "install", "-q", "--no-deps", "--no-compile", "--target", both]
        subprocess.run([*pip, *INPUTS], check=True)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        rows = list(large_trees(tools, both, work, args.runs))
        if not args.without_torchfix:
            torchfix = install(args.cache / "torchfix", "torchfix==0.7.0")
            rows.insert(1, against_torchfix(tools, torchfix, work / "one", args.runs))
        rows += [row for tree in args.trees for row in tangled_tree(tools, tree, args.runs)]
        rows += [
            connected(tools, work, args.runs),
            *start_up(tools, work, args.runs),
            committing(tools, work, args.runs),
        ]
    print("| Measure | Ours | Other | Result | Target |\n|---|---|---|---|---|")
    for row in rows:
        target = row.target + ("" if row.is_met else " (missed)")
        print(f"| {row.measure} | {row.ours:.2f} s | {row.other:.2f} s | {row.result} | {target} |")
    return 0 if all(row.is_met for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
