"""Redraw check.svg from what `fixit-pickle check` prints today: python docs/draw_check.py"""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

DOCS = Path(__file__).resolve().parent
REPO = DOCS.parent / "corpus" / "mixed-pose-transfer" / "repo"
FONTS = "Menlo, Consolas, 'DejaVu Sans Mono', monospace"


def main() -> None:
    env = {**os.environ, "FORCE_COLOR": "1", "NO_COLOR": ""}
    command = [sys.executable, "-m", "fixit_pickle", "check"]
    done = subprocess.run(command, cwd=REPO, env=env, capture_output=True, text=True)
    if done.returncode != 1:
        sys.exit(f"expected findings, but check exited {done.returncode}\n{done.stderr}")
    text = Text.from_ansi(f"$ fixit-pickle check\n{done.stdout} ")
    console = Console(record=True, file=io.StringIO(), width=max(map(len, text.plain.splitlines())))
    console.print(text)
    svg = console.export_svg(title=REPO.parent.name, theme=MONOKAI, unique_id="check")
    # rich links to a web font; the reader's own serves as well, and needs no request.
    svg = re.sub(r"\s*@font-face \{.*?\}|\s*<!--.*?-->", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", FONTS)
    lines = (line.strip() for line in svg.splitlines())
    (DOCS / "check.svg").write_text("".join(f"{line}\n" for line in lines if line), "utf-8")


if __name__ == "__main__":
    main()
