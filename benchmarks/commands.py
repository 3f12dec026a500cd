"""Whole commands, from a folder with no results: wall time, and the peak memory of the largest process."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from benchmarks.cases import ROOT, simulated

HERE = Path(__file__).parent
BOTHWAYS = [sys.executable, "-m", "bothways"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores=4", f"--snakefile={ROOT / 'Snakefile'}"]


# A child starts with its parent's peak memory, so the command's parent must be small.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
process = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(process.pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6))
sys.exit(bool(status))
"""


def measured(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and gigabytes."""
    seconds, gigabytes = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command], cwd=folder).split()
    return float(seconds), float(gigabytes)


def ours(
    folder: Path, analyses: dict[str, dict[str, Any]], command: Sequence[str] = (*BOTHWAYS, "run")
) -> tuple[float, float]:
    """Forked jobs are not the command's own children, so their peaks come from their logs."""
    for name in ("results", "reports", "logs", ".snakemake"):
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / "config.yaml").write_text(yaml.safe_dump({"analyses": analyses}))
    seconds, gigabytes = measured([*command], folder)
    logs = " ".join(path.read_text() for path in (folder / "logs").glob("*.log"))
    return seconds, max(gigabytes, *(int(peak) / 1000 for peak in re.findall(r"at most (\d+) MB", logs)))


def write_rows(path: Path, family: str, rows: int) -> None:
    with path.open("wb") as file:
        for block in range(rows // 100_000):
            columns = {name: values.to_numpy() for name, values in simulated(family, 100_000, 21, seed=block).items()}
            pl.DataFrame(columns).write_csv(file, include_header=not block, float_precision=6)


def _row(title: str, own: tuple[float, float], against: str, other: tuple[float, float]) -> list[str]:
    own_text, other_text = (f"{seconds:.1f} s, {gigabytes:.2f} GB" for seconds, gigabytes in (own, other))
    return [title, own_text, against, other_text, f"{other[0] / own[0]:.1f}"]


def _median(run: Callable[[], tuple[float, float]]) -> tuple[float, float]:
    return sorted(run() for _ in range(3))[1]


def cars(folder: Path) -> Iterator[list[str]]:
    formulas = {"gaussian": "dist ~ speed", "poisson": "dist ~ speed", "binomial": "I(dist > 40) ~ speed"}
    analyses = {
        f: {"data": str(ROOT / "data" / "cars.csv"), "formula": text, "family": f} for f, text in formulas.items()
    }
    own = _median(lambda: ours(folder, analyses))
    shutil.copy(HERE / "report.Rmd", folder)
    for sampler, formats in (("rstanarm", "all"), ("rstanarm", "html_document"), ("MCMCpack", "html_document")):
        script = f"rmarkdown::render('report.Rmd', '{formats}', params = list(sampler = '{sampler}'))"
        against = f"R Markdown with {sampler}, {'HTML and PDF' if formats == 'all' else 'HTML only'}"
        other = _median(partial(measured, ["Rscript", "-e", script], folder))
        yield _row("cars, three analyses", own, against, other)
    yield _row("The same, by `snakemake`", _median(lambda: ours(folder, analyses, SNAKEMAKE)), against, other)


def tall(folder: Path) -> Iterator[list[str]]:
    write_rows(folder / "tall.csv", "gaussian", 10_000_000)
    own = _median(lambda: ours(folder, {"tall": {"data": "tall.csv", "formula": "y ~ ."}}))
    script = "summary(lm(y ~ ., data.table::fread('tall.csv', nThread = parallel::detectCores())))"
    other = _median(lambda: measured(["Rscript", "-e", script], folder))
    yield _row("Gaussian, 10,000,000 × 20", own, "`fread` and `lm` alone", other)
    (folder / "tall.csv").unlink()


def logistic(folder: Path) -> Iterator[list[str]]:
    found = []
    for rows in (100_000, 1_000_000):
        write_rows(folder / "logistic.csv", "binomial", rows)
        found.append(ours(folder, {"logistic": {"data": "logistic.csv", "formula": "y ~ .", "family": "binomial"}}))
    yield [*_row("Logistic, 1,000,000 × 20", found[1], "bothways on 100,000 rows", found[0])[:-1], ""]


COMMANDS = {"cars-command": cars, "tall-command": tall, "logistic-command": logistic}
HEADER = ["Whole command", "bothways", "Against", "Its time", "Ratio"]
