"""python -m benchmarks PEER_PYTHON [CASE ...] prints Markdown tables. Run it when nothing else is running."""

import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import commands, sampling
from benchmarks.cases import CASES


def show(rows: Iterable[list[str]]) -> None:
    for index, cells in enumerate(rows):
        print("| " + " | ".join(cells) + " |" + ("\n" + "|---" * len(cells) + "|") * (not index), flush=True)
    print()


python, *names = sys.argv[1:]
names = names or [*CASES, *commands.COMMANDS]
if unknown := set(names) - {*CASES, *commands.COMMANDS}:
    sys.exit(f"Unknown cases: {', '.join(sorted(unknown))}. There are: {', '.join([*CASES, *commands.COMMANDS])}.")
with TemporaryDirectory() as scratch:
    if cases := [CASES[name] for name in names if name in CASES]:
        show(sampling.rows(cases, Path(scratch), python))
    if runs := [commands.COMMANDS[name] for name in names if name in commands.COMMANDS]:
        show(chain([commands.HEADER], *(run(Path(scratch)) for run in runs)))
