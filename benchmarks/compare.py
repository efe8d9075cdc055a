"""Show what one version of fixit-pickle finds and edits that another does not.

    python benchmarks/compare.py OLD NEW CLONES [--cache DIR] [--only GLOB] [--jobs N]

A version is a git revision of this project, or a command. Each folder in CLONES is a repository,
and is only read. Exits 1 if anything differs or crashes.
"""

import argparse
import difflib
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
TIMEOUT_S = 900
CHANGES = ("came", "went", "now declined", "now fixable", "reworded")
COLUMNS = ("old", "new", "old fixable", "new fixable", *CHANGES)

Finding = dict[str, Any]
Tally = Counter[tuple[str, str]]


class Result(NamedTuple):
    findings: list[Finding]
    skipped: dict[str, str]
    patch: str
    cpu_seconds: float
    crash: str = ""


def command_of(version: str, cache: Path) -> list[str]:
    """Installs a revision, once. A command's program is made absolute, as it runs in a clone."""
    asked = ["git", "-C", str(ROOT), "rev-parse", "--verify", "-q", f"{version}^{{commit}}"]
    if commit := subprocess.run(asked, capture_output=True, text=True).stdout.strip():
        programs = cache / "tools" / commit / "bin"
        if not (programs / "fixit-pickle").exists():
            subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
            source = f"git+{ROOT.as_uri()}@{commit}"
            subprocess.run([programs / "pip", "install", "-q", source], check=True)
        return [str(programs / "fixit-pickle")]
    name, *arguments = shlex.split(version) or [""]
    if not (program := shutil.which(name)):
        raise ValueError(f"{version!r} is neither a revision nor a command")
    return [os.path.abspath(program), *arguments]


def run(command: list[str], clone: Path) -> tuple[str, float, str]:
    """Returns stdout, CPU seconds, and how the command crashed if it did."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(command, cwd=clone, stdout=out, stderr=err)
        timer = threading.Timer(TIMEOUT_S, process.kill)
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        timer.cancel()
        process.returncode = code = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        printed, errors = (decoded(stream.read()) for stream in (out, err))
    # Python exits 1 on an exception, as the tool does on a finding.
    crashed = code not in (0, 1) or "Traceback (most" in errors
    last_line = errors.strip().rpartition("\n")[2]
    return printed, usage.ru_utime + usage.ru_stime, f"exit {code}: {last_line}" if crashed else ""


def decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def result_of(tool: list[str], clone: Path) -> Result:
    printed, checking, check_crash = run([*tool, "check", "--format", "json"], clone)
    if check_crash or not printed.startswith("{"):
        return Result([], {}, "", checking, f"check: {check_crash or 'printed no report'}")
    patch, planning, diff_crash = run([*tool, "diff"], clone)
    report = json.loads(printed)
    skipped = {each["path"]: each["reason"] for each in report["skipped"]}
    crash = diff_crash and f"diff: {diff_crash}"
    return Result(report["findings"], skipped, patch, checking + planning, crash)


def cached_result_of(tool: list[str], clone: Path, cache: Path) -> Result:
    """Runs again if the clone changed, the tool was installed anew, or the last run crashed."""
    files = sorted(p for p in clone.rglob("*") if p.is_file() and ".git" not in p.parts)
    stamps = [(p, p.stat().st_size, p.stat().st_mtime_ns) for p in [Path(tool[0]), *files]]
    key = hashlib.sha256(repr((tool, stamps)).encode()).hexdigest()[:16]
    path = cache / "results" / f"{clone.name}-{key}.json"
    if path.exists():
        return Result(*json.loads(path.read_text()))
    result = result_of(tool, clone)
    if not result.crash:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(result))
        partial.replace(path)
    return result


def place_of(finding: Finding) -> tuple[str, int, int, int, str]:
    cell = finding.get("cell", 0)
    return finding["path"], cell, finding["line"], finding["column"], finding["rule"]


def verdict_of(finding: Finding) -> str:
    outcome = "fixable" if finding["fixable"] else f"declined: {finding['advice']}"
    return f"{finding['message']} ({outcome})"


def finding_changes(old: list[Finding], new: list[Finding], tally: Tally) -> Iterator[str]:
    verdicts: dict[tuple[str, int, int, int, str], list[Counter[tuple[bool, str]]]]
    verdicts = defaultdict(lambda: [Counter(), Counter()])
    for side, findings in enumerate((old, new)):
        for finding in findings:
            verdicts[place_of(finding)][side][finding["fixable"], verdict_of(finding)] += 1
            tally[finding["rule"], COLUMNS[side]] += 1
            tally[finding["rule"], COLUMNS[side + 2]] += finding["fixable"]
    for (path, cell, line, _, rule), (before, after) in sorted(verdicts.items()):
        for was, now in zip_longest((before - after).elements(), (after - before).elements()):
            if not was or not now:
                change = "went" if was else "came"
            elif was[0] != now[0]:
                change = "now fixable" if now[0] else "now declined"
            else:
                change = "reworded"
            tally[rule, change] += 1
            yield f"{change}: {rule} {path}{f':cell {cell}' if cell else ''}:{line}"
            yield from (f"    {sign} {v[1]}" for sign, v in (("-", was), ("+", now)) if v)


def lines_of(path: Path) -> list[str]:
    return decoded(path.read_bytes()).split("\n") if path.exists() else []


def rewritten(clone: Path, patch: str) -> dict[str, list[str]]:
    """The lines of each file that the patch changes, from applying it to a copy."""
    if not patch:
        return {}
    with tempfile.TemporaryDirectory() as folder:

        def git_apply(*flags: str) -> bytes:
            data = patch.encode(errors="surrogateescape")
            command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn", *flags]
            return subprocess.check_output(command, input=data, cwd=folder)

        rows = decoded(git_apply("--numstat", "-z")).split("\0")[:-1]
        names = [row.split("\t", 2)[2] for row in rows]
        for name in names:
            if (clone / name).exists():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(clone / name, Path(folder, name))
        git_apply()
        return {name: lines_of(Path(folder, name)) for name in names}


def edit_changes(clone: Path, old: str, new: str, tally: Tally) -> Iterator[str]:
    """An edit that came or went is shown against the original; a changed one, old against new."""
    before, after = rewritten(clone, old), rewritten(clone, new)
    for name in sorted(before | after):
        if before.get(name) == after.get(name):
            continue
        change = "came" if name not in before else "went" if name not in after else "changed"
        tally["", f"edit {change}"] += 1
        yield f"edit {change}: {name}"
        start = before[name] if change == "changed" else lines_of(clone / name)
        end = after.get(name, before.get(name, []))
        yield from (f"    {x}" for x in list(difflib.unified_diff(start, end, lineterm=""))[2:])


def changes(clone: Path, old: Result, new: Result, tally: Tally) -> Iterator[str]:
    for side, result in (("old", old), ("new", new)):
        if result.crash:
            tally["", f"{side} crash"] += 1
            yield f"{side} crashed: {result.crash}"
    if old.crash or new.crash:
        return
    yield from finding_changes(old.findings, new.findings, tally)
    for path in sorted(new.skipped.keys() - old.skipped.keys()):
        yield f"now skipped: {path}: {new.skipped[path]}"
    yield from (f"now read: {path}" for path in sorted(old.skipped.keys() - new.skipped.keys()))
    try:
        yield from edit_changes(clone, old.patch, new.patch, tally)
    except subprocess.CalledProcessError:
        yield "a patch does not apply"


def summary(tally: Tally) -> Iterator[str]:
    yield f"| rule | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}"
    rules = sorted({rule for rule, _ in tally if rule})
    for label, counted in [*((rule, [rule]) for rule in rules), ("all", rules)]:
        counts = (str(sum(tally[rule, column] for rule in counted)) for column in COLUMNS)
        yield f"| {label} | {' | '.join(counts)} |"
    edits = (f"{tally['', f'edit {change}']} {change}" for change in ("came", "went", "changed"))
    yield f"\nEdited files: {', '.join(edits)}"
    yield f"Crashes: {tally['', 'old crash']} old, {tally['', 'new crash']} new"


def compare(
    old_tool: list[str], new_tool: list[str], clones: list[Path], cache: Path, jobs: int
) -> bool:
    """Prints each repository as it is done, then the summary. True if anything differs."""

    def both(clone: Path) -> tuple[Result, Result]:
        return cached_result_of(old_tool, clone, cache), result_of(new_tool, clone)

    tally: Tally = Counter()
    old_cpu, new_cpu, differing = 0.0, 0.0, 0
    with ThreadPoolExecutor(jobs) as pool:
        for clone, (old, new) in zip(clones, pool.map(both, clones), strict=True):
            lines = list(changes(clone, old, new, tally))
            heading = f"== {clone.name}: CPU {old.cpu_seconds:.1f} s -> {new.cpu_seconds:.1f} s"
            text = "\n".join([heading, *lines])
            print(text.encode(errors="backslashreplace").decode(), flush=True)
            old_cpu, new_cpu = old_cpu + old.cpu_seconds, new_cpu + new.cpu_seconds
            differing += bool(lines)
    print("", *summary(tally), f"CPU: {old_cpu:.1f} s -> {new_cpu:.1f} s", sep="\n")
    print(f"{differing} of {len(clones)} repositories differ")
    return differing > 0


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("old", help="a git revision or a command")
    parser.add_argument("new", help="a git revision or a command")
    parser.add_argument("clones", type=Path, help="a folder of repositories")
    parser.add_argument("--cache", type=Path, help="keeps installs, and the old version's results")
    parser.add_argument("--only", default="*", metavar="GLOB", help="repositories with such a name")
    parser.add_argument("--jobs", type=int, default=1, help="repositories at a time")
    args = parser.parse_args()
    folders = sorted(args.clones.resolve().glob("[!.]*"))
    if not (
        clones := [path for path in folders if path.is_dir() and fnmatch(path.name, args.only)]
    ):
        parser.error(f"no folder in {args.clones} matches {args.only}")
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(args.cache or scratch).resolve()
        try:
            old, new = command_of(args.old, cache), command_of(args.new, cache)
        except (ValueError, subprocess.CalledProcessError) as error:
            parser.error(str(error))
        return int(compare(old, new, clones, cache, args.jobs))


if __name__ == "__main__":
    sys.exit(main())
