"""Chained equations beside mice, in CPU seconds from a table in memory to its completed copies."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.commands import HERE
from benchmarks.timing import ONE_THREAD, quickest
from bothways.config.schema import Analysis
from bothways.design.analysis_formula import formula_of
from bothways.design.build import build_design
from bothways.design.extract import Extract
from bothways.design.imputation.chain import Chain
from bothways.reading.formats import from_frame

_SWEEPS = 10
HEADER = ["Imputation", "bothways", "mice", "Ratio"]


class Case(NamedTuple):
    title: str
    data: Callable[[], pd.DataFrame]
    datasets: int
    formula: str = "y ~ ."


def incomplete(rows: int, numbers: int) -> pd.DataFrame:
    """A fifth is missing of three numbers, a binary column and a factor of three levels."""
    rng = np.random.default_rng(rows)
    common = rng.standard_normal((rows, 1))
    values = (0.6 * common + rng.standard_normal((rows, numbers + 2))).round(4)
    data = pd.DataFrame(values[:, 2:], columns=[f"x{j}" for j in range(numbers)])
    data["b"] = np.where(values[:, 0] > 0, "yes", "no")
    data["f"] = np.array(["low", "middle", "high"])[np.digitize(values[:, 1], [-0.5, 0.5])]
    data["y"] = (0.3 * values.sum(axis=1) + rng.standard_normal(rows)).round(4)
    return data.assign(**{name: data[name].mask(rng.random(rows) < 0.2) for name in ("x0", "x1", "x2", "b", "f")})


CASES = {
    "impute-small": Case("150 rows × 6, 20 data sets", lambda: incomplete(150, 3), 20),
    "impute-large": Case("20,000 rows × 11, 2 data sets", lambda: incomplete(20_000, 8), 2),
    "impute-interaction": Case(
        "2,000 rows × 6 with an interaction, which mice ignores, 5 data sets",
        lambda: incomplete(2000, 3),
        5,
        "y ~ x0 * x1 + x2 + b + f",
    ),
}


def _ours(case: Case, data: pd.DataFrame, folder: Path) -> float:
    analysis = Analysis(data="data", formula=case.formula, impute={"sweeps": _SWEEPS})
    formula, _ = formula_of(analysis, list(data))
    seconds = []

    def impute(extract: Extract) -> None:
        for seed in range(case.datasets):
            chain = Chain(extract.selection, analysis, formula)
            chain.run(seed)
            chain.terms.completed()

    def keep(extract: Extract) -> None:
        seconds.append(quickest(lambda: impute(extract))[0])

    build_design(analysis, folder, Path(mkdtemp(dir=folder)) / "design.bin", from_frame(data, analysis), keep=keep)
    return seconds[0]


def row(case: Case, folder: Path) -> list[str]:
    data = case.data()
    data.to_csv(folder / "incomplete.csv", index=False)
    ours = _ours(case, data, folder)
    command = ["Rscript", "imputation.R", folder / "incomplete.csv", str(case.datasets), str(_SWEEPS)]
    theirs = float(subprocess.check_output(command, cwd=HERE, env=ONE_THREAD))
    return [case.title, f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}"]
