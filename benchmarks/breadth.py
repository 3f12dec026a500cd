"""bothways alone, on every kind of model and every command, small and large."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from benchmarks.cases import from_r, grouped, simulated, with_zeros
from benchmarks.commands import BOTHWAYS, SNAKEMAKE, measured, ours
from benchmarks.imputation import incomplete
from benchmarks.likelihood import INSTRUMENTED, SURVEY, censored, endogenous, panel, surveyed, trial, with_groups

_SMALL = 500  # rows
_PENALISED = {"fits": dict.fromkeys(("ridge", "lasso", "bayes_lasso"))}


class Job(NamedTuple):
    title: str
    data: Callable[[], pd.DataFrame]
    keys: dict[str, Any]
    analyses: int = 1


def _table(family: str, n: int, k: int) -> Callable[[], pd.DataFrame]:
    return lambda: simulated(family, n, k + 1)


def _positive(n: int, counts: bool) -> pd.DataFrame:
    data, rng = simulated("gaussian", n, 9), np.random.default_rng(n)
    means = np.exp(1 + data.x0 / 2 - data.x1 / 4) * rng.gamma(3, 1 / 3, n)
    return data.assign(y=rng.poisson(means) if counts else means)


def _heavy_tailed(n: int) -> pd.DataFrame:
    data = simulated("gaussian", n, 9)
    return data.assign(y=data.x0 / 2 - data.x1 / 4 + np.random.default_rng(n).standard_t(4, n))


def _shares(n: int) -> pd.DataFrame:
    data = simulated("gaussian", n, 9)
    means = expit(data.x0 / 2 - data.x1 / 4)
    return data.assign(y=np.random.default_rng(n).beta(20 * means, 20 * (1 - means)))


def _with_factors(n: int) -> pd.DataFrame:
    data, rng = simulated("binomial", n, 4), np.random.default_rng(n)
    return data.assign(arm=rng.choice(list("abc"), n), site=rng.choice(list("pqrst"), n))


def _series(n: int) -> pd.DataFrame:
    data = simulated("gaussian", n, 3)
    return data.assign(y=data.x0 + lfilter([1], [1, -0.5, -0.2], data.y), t=np.arange(n))


def _methods(n: int) -> dict[str, Job]:
    binary, size = _table("binomial", n, 8), f"{n:,} rows"
    return {
        "robust": Job(
            f"Gaussian with HC3, {size}", _table("gaussian", n, 8), {"fits": {"ols": {"se": "hc3"}, "gibbs": None}}
        ),
        "penalised": Job(f"Ridge and both lassos, {size}", _table("gaussian", n, 8), _PENALISED),
        "firth": Job(
            f"Logistic with Firth, {size}", binary, {"family": "binomial", "fits": dict.fromkeys(("firth", "bayes"))}
        ),
        "probit": Job(f"Probit, {size}", binary, {"family": "binomial", "link": "probit"}),
        "poisson": Job(f"Poisson, {size}", _table("poisson", n, 8), {"family": "poisson"}),
        "negbinomial": Job(f"Negative binomial, {size}", lambda: _positive(n, True), {"family": "negbinomial"}),
        "gamma": Job(f"Gamma, {size}", lambda: _positive(n, False), {"family": "gamma"}),
        "multinomial": Job(f"Multinomial, {size}", _table("multinomial", n, 8), {"family": "multinomial"}),
        "ar": Job(f"AR(2), {size}", lambda: _series(n), {"formula": "y ~ x0 + x1", "order_by": "t", "ar": 2}),
    }


def _kinds(n: int) -> dict[str, Job]:
    def job(title: str, data: Callable[[], pd.DataFrame], **keys: Any) -> Job:
        return Job(f"{title}, {n:,} rows", data, keys)

    five = "x0 + x1 + x2 + x3 + x4"
    zero, times = {"zero": "~ x0 + x1"}, f"Surv(time, status) ~ {five}"
    return {
        "student": job("Student", lambda: _heavy_tailed(n), family="student"),
        "beta": job("Beta", lambda: _shares(n), family="beta"),
        "ordinal": job("Ordinal", _table("ordinal", n, 8), family="ordinal"),
        "inflated": job(
            "Zero-inflated Poisson", lambda: with_zeros(n, 6), family="zero_inflated_poisson", submodels=zero
        ),
        "hurdle": job(
            "Hurdle negative binomial", lambda: with_zeros(n, 6, 2.0), family="hurdle_negbinomial", submodels=zero
        ),
        "cox": job("Cox", lambda: censored(n, True), formula=times, family="cox"),
        "weibull": job("Weibull", lambda: censored(n, True), formula=times, family="weibull"),
        "logistic-mixed": job(
            "Logistic in groups of 20",
            lambda: with_groups("binomial", n, g=n // 20),
            formula=f"y ~ {five} + (1 | g)",
            family="binomial",
        ),
        "mmrm": job(
            "MMRM with 6 visits",
            lambda: trial(n // 4, 6).head(n),
            formula="y ~ arm * factor(visit) + base",
            series_by="id",
            order_by="visit",
            covariance="unstructured",
        ),
        "absorbed": job("Absorbed effects", lambda: panel("gaussian", n), formula="y ~ x0 + x1 | firm + year"),
        "instruments": job("Two-stage least squares", lambda: endogenous(n), formula=INSTRUMENTED),
        "survey": job(
            "Logistic, a survey",
            lambda: surveyed(n, min(n // 10, 1000)),
            formula=f"y ~ {five}",
            family="binomial",
            **SURVEY,
        ),
        "imputed": job("Gaussian, 5 imputations", lambda: incomplete(n, 3), impute={"datasets": 5}),
        "terms": job(
            "Logistic with factors, an interaction and a spline",
            lambda: _with_factors(n),
            formula="y ~ arm * x0 + site + ns(x1, 4) + x2",
            family="binomial",
        ),
    }


JOBS = {
    **{f"{name}-{n}": job for n in (_SMALL, 100_000) for name, job in (_methods(n) | _kinds(n)).items()},
    "columns": Job("Gaussian, 20,000 × 500", _table("gaussian", 20_000, 500), {}),
    "logistic-columns": Job("Logistic, 20,000 × 500", _table("binomial", 20_000, 500), {"family": "binomial"}),
    "lasso-columns": Job("Ridge and both lassos, 2,000 × 200", _table("gaussian", 2000, 200), _PENALISED),
    "levels": Job("A factor of 1,000 levels, 50,000 rows", lambda: grouped(50_000, g=1000), {}),
    "groups": Job("5,000 groups, 100,000 rows", lambda: grouped(100_000, g=5000), {"formula": "y ~ x0 + (1 | g)"}),
    "slopes": Job(
        "5,000 groups with slopes, 100,000 rows", lambda: grouped(100_000, g=5000), {"formula": "y ~ x0 + (x0 | g)"}
    ),
    "logistic-groups": Job(
        "Logistic `mle`, 20,000 groups, 1,000,000 rows",
        lambda: with_groups("binomial", 1_000_000, g=20_000),
        {"formula": "y ~ x0 + x1 + x2 + x3 + x4 + (1 | g)", "family": "binomial", "fits": {"mle": None}},
    ),
    "crossed-groups": Job(
        "400 × 400 crossed groups, 20,000 rows",
        lambda: grouped(20_000, g=400, h=400),
        {"formula": "y ~ x0 + (1 | g) + (1 | h)"},
    ),
    "insteval-run": Job(
        "InstEval, 2,972 × 1,128 crossed groups",
        lambda: from_r("lme4", "InstEval"),
        {"formula": "y ~ service + (1 | s) + (1 | d)"},
    ),
    "simulation": Job(f"200 simulated data sets, {_SMALL} rows", _table("gaussian", _SMALL, 3), {"simulate": 200}),
    "analyses": Job(f"100 analyses, {_SMALL} rows", _table("gaussian", _SMALL, 3), {}, 100),
    "most-analyses": Job(f"1,000 analyses, {_SMALL} rows", _table("gaussian", _SMALL, 3), {}, 1000),
}
JOB_HEADER = ["Job", "`bothways run`", "Memory", "HTML, PDF", "`bothways.fit`"]
COMMAND_HEADER = ["Command", f"{_SMALL} × 20", "1,000,000 × 20"]

_THROUGH_PYTHON = """
import time, warnings, bothways
fit = bothways.fit
warnings.simplefilter("ignore")
started = time.perf_counter()
for _ in range({analyses}):
    fit(**{keys!r})
print(time.perf_counter() - started)
"""


def job_row(job: Job, folder: Path) -> list[str]:
    job.data().to_csv(folder / "data.csv", index=False, float_format="%.6g")
    keys = {"data": "data.csv", "formula": "y ~ ."} | job.keys
    seconds, gigabytes = ours(folder, {f"model{index}": keys for index in range(job.analyses)})
    sizes = ", ".join(f"{(folder / 'reports' / f'report.{kind}').stat().st_size / 1e6:.1f}" for kind in ("html", "pdf"))
    python = ""
    if "simulate" not in keys and job.analyses <= 100:
        code = _THROUGH_PYTHON.format(analyses=job.analyses, keys=keys)
        python = f"{float(subprocess.check_output([sys.executable, '-c', code], cwd=folder)):.1f} s"
    return [job.title, f"{seconds:.1f} s", f"{gigabytes:.2f} GB", f"{sizes} MB", python]


def command_rows(folder: Path) -> Iterator[list[str]]:
    commands = {
        "`bothways init`": [*BOTHWAYS, "init", "--data=../data.csv", "--formula=y ~ ."],
        "`bothways check`": [*BOTHWAYS, "check"],
        "`bothways run`": [*BOTHWAYS, "run"],
        "`bothways run`, with nothing to do": [*BOTHWAYS, "run"],
        "`bothways run`, with a new label": [
            "sh",
            "-c",
            'echo "labels: {y: Outcome}" >> config.yaml && exec "$@"',
            "sh",
            *BOTHWAYS,
            "run",
        ],
        "`snakemake`, with nothing to do": SNAKEMAKE,
        "`snakemake`, with a new seed": [*SNAKEMAKE, "--config=seed=2"],
        "`bothways run`, back to the first seed": [*BOTHWAYS, "run"],
        "`bothways verify`": [*BOTHWAYS, "verify"],
        "`bothways bundle`": [*BOTHWAYS, "bundle", "--output=study.zip"],
        "`bothways diff`": [*BOTHWAYS, "diff", "reports", "study.zip"],
    }
    columns = []
    for rows in (_SMALL, 1_000_000):
        simulated("gaussian", rows, 21).to_csv(folder / "data.csv", index=False, float_format="%.6g")
        (project := folder / "study").mkdir()
        columns.append([f"{measured(command, project)[0]:.1f} s" for command in commands.values()])
        shutil.rmtree(project)
    yield from map(list, zip(commands, *columns, strict=True))
