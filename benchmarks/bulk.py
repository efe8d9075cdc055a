"""How `fixit-pickle bulk` scales with repositories and with processes. Needs two idle cores.

    python benchmarks/bulk.py [--small 20] [--large 200]

Every repository is a local bare copy of one small training project, and is cloned, rewritten and
committed. Prints the tables of docs/bulk.md, and exits 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ENVIRONMENT = os.environ | {
    "GIT_ALLOW_PROTOCOL": "file",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Benchmark" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "benchmark@example.com" for role in ("AUTHOR", "COMMITTER")},
}
# The real command, which then reports the peak memory of its own process alone.
COORDINATOR = """
import atexit, resource
from fixit_pickle.cli import main
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
main()
"""
DATA = """\
from torch.utils.data import Dataset


class Samples(Dataset):
    def __init__(self, rows, scale):
        self.rows = rows
        self.transform = lambda row: row * scale

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.transform(self.rows[index])
"""
TRAIN = """\
from torch.utils.data import DataLoader

from data import Samples
from models.net0 import Block0

model = Block0(8)
loader = DataLoader(Samples(list(range(64)), 2), batch_size=8, num_workers=4)
for batch in loader:
    print(model(batch))
"""
BLOCK = """

class Block{number}(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Linear(width, width * {number} + 1)
        self.second = nn.Linear(width * {number} + 1, width)

    def forward(self, x):
        return x + self.second(self.first(x).relu())
"""


class Measure(NamedTuple):
    repositories: int
    jobs: int
    seconds: float
    megabytes: float


def git(folder: Path, *args: str) -> None:
    subprocess.run(["git", *args], cwd=folder, env=ENVIRONMENT, check=True)


def make_template(root: Path) -> Path:
    project = root / "project"
    (project / "models").mkdir(parents=True)
    (project / "data.py").write_text(DATA)
    (project / "train.py").write_text(TRAIN)
    for file in range(10):
        blocks = (BLOCK.format(number=10 * file + each) for each in range(10))
        (project / f"models/net{file}.py").write_text("from torch import nn\n" + "".join(blocks))
    git(project, "init", "-q", "-b", "main")
    git(project, "add", "-A")
    git(project, "commit", "-q", "-m", "Original")
    git(root, "clone", "-q", "--bare", "--no-local", "--template=", "project", "template.git")
    return root / "template.git"


def measure(template: Path, repositories: int, jobs: int) -> Measure:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(repositories):
            shutil.copytree(template, Path(folder, f"remotes/{number}.git"))
        command = [sys.executable, "-c", COORDINATOR, "bulk", "remotes", f"--jobs={jobs}", "-q"]
        start = time.perf_counter()
        output = subprocess.check_output([*command, "--report=out"], cwd=folder, env=ENVIRONMENT)
        seconds = time.perf_counter() - start
        entries = json.loads(Path(folder, "out/report.json").read_text())["repos"]
    if sum(bool(entry["head"]) for entry in entries) != repositories:
        sys.exit("not every repository was rewritten, so the time would mean nothing")
    unit = 1 if sys.platform == "darwin" else 1024
    return Measure(repositories, jobs, seconds, int(output) * unit / 2**20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--small", type=int, default=20)
    parser.add_argument("--large", type=int, default=200)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        template = make_template(Path(folder))
        # Fills the caches of bytecode and of the disk.
        measure(template, 1, 1)
        small = statistics.median_low(measure(template, sizes.small, 2) for _ in range(3))
        large = measure(template, sizes.large, 2)
        serial = measure(template, sizes.large, 1)

    print("| Repositories | `--jobs` | Time | Coordinator's peak memory |\n|---|---|---|---|")
    for each in (small, large, serial):
        print("| {} | {} | {:.1f} s | {:.1f} MB |".format(*each))
    growth, allowed = large.seconds / small.seconds, 1.1 * sizes.large / sizes.small
    memory, speed_up = large.megabytes / small.megabytes, serial.seconds / large.seconds
    hours = large.seconds / sizes.large * 10_000 / 3600
    both = f"{sizes.large} repositories against {sizes.small}"
    print(
        "\n| Figure | Measured | Target |\n|---|---|---|\n"
        f"| Time, {both} | {growth:.1f} times | at most {allowed:.3g} |\n"
        f"| Memory, {both} | {memory:.2f} times | at most 1.2 |\n"
        f"| Speed, `--jobs 2` against `--jobs 1` | {speed_up:.2f} times | at least 1.6 |\n"
        f"| 10,000 such repositories at `--jobs 2`, by proportion | {hours:.1f} h | |"
    )
    sys.exit(0 if growth <= allowed and memory <= 1.2 and speed_up >= 1.6 else 1)


if __name__ == "__main__":
    main()
