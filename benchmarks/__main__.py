"""python -m benchmarks PEER_PYTHON [CASE ...] prints Markdown tables. Run it when nothing else is running."""

import compileall
import sys
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import assessment, breadth, commands, imputation, likelihood, sampling
from benchmarks.cases import CASES, ROOT


def show(rows: Iterable[list[str]]) -> None:
    for index, cells in enumerate(rows):
        print("| " + " | ".join(cells) + " |" + ("\n" + "|---" * len(cells) + "|") * (not index), flush=True)
    print()


python, *names = sys.argv[1:]
groups = {
    "sampling": [*CASES],
    "likelihood": [*likelihood.CASES],
    "imputation": [*imputation.CASES],
    "whole": [*commands.COMMANDS],
    "breadth": [*breadth.JOBS, "commands"],
    "assessment": [f"assess-{name}" for name in assessment.JOBS],
}
known = [*groups, *chain(*groups.values())]
if unknown := set(names) - set(known):
    sys.exit(f"Unknown cases: {', '.join(sorted(unknown))}. There are: {', '.join(known)}.")
names = [case for name in names or groups for case in groups.get(name, [name])]
compileall.compile_dir(ROOT / "bothways", quiet=1)  # as an installation does
with TemporaryDirectory() as scratch:
    if cases := [CASES[name] for name in names if name in CASES]:
        show(sampling.rows(cases, Path(scratch), python))
    if fits := [likelihood.CASES[name] for name in names if name in likelihood.CASES]:
        show(chain([likelihood.HEADER], *(likelihood.rows(case, Path(scratch)) for case in fits)))
    if tables := [imputation.CASES[name] for name in names if name in imputation.CASES]:
        show(chain([imputation.HEADER], (imputation.row(case, Path(scratch)) for case in tables)))
    if runs := [commands.COMMANDS[name] for name in names if name in commands.COMMANDS]:
        show(chain([commands.HEADER], *(run(Path(scratch)) for run in runs)))
    if jobs := [breadth.JOBS[name] for name in names if name in breadth.JOBS]:
        show(chain([breadth.JOB_HEADER], (breadth.job_row(job, Path(scratch)) for job in jobs)))
    if assessed := [job for name, job in assessment.JOBS.items() if f"assess-{name}" in names]:
        show(chain([assessment.HEADER], map(assessment.row, assessed)))
    if "commands" in names:
        show(chain([breadth.COMMAND_HEADER], breadth.command_rows(Path(scratch))))
