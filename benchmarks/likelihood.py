"""Likelihood fits beside R's packages, in CPU seconds from a table in memory to estimates with standard errors."""

import json
import os
import subprocess
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import bothways
from benchmarks.cases import from_r, simulated, with_zeros
from benchmarks.commands import HERE
from benchmarks.timing import ONE_THREAD, quickest

_SAME_ACCURACY = 0.05  # standard errors


class Case(NamedTuple):
    title: str
    data: Callable[[], pd.DataFrame]
    keys: dict[str, Any]
    """Of the analysis."""
    peers: dict[str, str]
    """Name: an R call that fits the table `data`. likelihood.R reads its slopes."""
    method: str = "mle"


def with_groups(family: str, rows: int, slopes: float = 0.0, nested: bool = False, **levels: int) -> pd.DataFrame:
    """Five predictors, and an intercept for each level of each grouping. `slopes` is the sd of x0's in the first."""
    rng = np.random.default_rng(rows)
    data = pd.DataFrame(rng.standard_normal((rows, 5)).round(4), columns=[f"x{j}" for j in range(5)])
    eta = data.to_numpy() @ [0.5, -0.3, 0.2, 0.1, 0.0] - 0.3
    first = next(iter(levels))
    for name, count in levels.items():
        data[name] = data[first] % count if nested and name != first else rng.integers(0, count, rows)
        eta += rng.normal(0, 0.7, count)[data[name]]
    eta += rng.normal(0, slopes, levels[first])[data[first]] * data.x0.to_numpy()
    draws = {
        "gaussian": lambda: rng.normal(eta).round(4),
        "binomial": lambda: (rng.random(rows) < expit(eta)).astype(int),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negbinomial": lambda: rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, rows)),
    }
    return data.assign(y=draws[family]())


def _mixed(title: str, family: str, terms: str, peers: list[str], **shape: Any) -> Case:
    formula = f"y ~ x0 + x1 + x2 + x3 + x4 + {terms}"
    in_r = {"negbinomial": "nbinom2"}.get(family, family)
    calls = {
        "glmmTMB": f"glmmTMB::glmmTMB({formula}, data, {in_r})",
        "lme4": f"lme4::glmer({formula}, data, {in_r})",
    }
    keys = {"formula": formula, "family": family}
    return Case(title, lambda: with_groups(family, 50_000, **shape), keys, {peer: calls[peer] for peer in peers})


def _linear_mixed(title: str, formula: str, data: Callable[[], pd.DataFrame]) -> Case:
    """Ours includes Satterthwaite's degrees of freedom, tests of terms and intervals of the variances."""
    return Case(title, data, {"formula": formula}, {"lme4": f"lme4::lmer({formula}, data)"}, "reml")


def _two_parts(title: str, family: str, in_pscl: str, in_glmmtmb: str) -> Case:
    formula = "y ~ x0 + x1 + x2 + x3 + x4"
    has_theta = family.endswith("negbinomial")
    calls = {
        "pscl": f"pscl::{in_pscl}({formula} | x0 + x1, data, dist = '{'negbin' if has_theta else 'poisson'}')",
        "glmmTMB": f"glmmTMB::glmmTMB({formula}, data, {in_glmmtmb}, ziformula = ~ x0 + x1)",
    }
    keys = {"formula": formula, "family": family, "submodels": {"zero": "~ x0 + x1"}}
    return Case(title, lambda: with_zeros(50_000, 6, 2.0 if has_theta else None), keys, calls)


def censored(rows: int, ties: bool) -> pd.DataFrame:
    """Five predictors, and Weibull times of which about a third are censored."""
    rng = np.random.default_rng(rows)
    data = pd.DataFrame(rng.standard_normal((rows, 5)).round(4), columns=[f"x{j}" for j in range(5)])
    times = 500 * np.exp(data.to_numpy() @ [0.5, -0.3, 0.2, 0.1, 0.0]) * rng.weibull(1.4, rows)
    ends = rng.uniform(0, 1500, rows)
    observed = np.minimum(times, ends)
    return data.assign(time=np.ceil(observed) if ties else observed, status=(times <= ends).astype(int))


def _survival(title: str, family: str, function: str, ties: bool = True) -> Case:
    formula = "Surv(time, status) ~ x0 + x1 + x2 + x3 + x4"
    peers = {"survival": f"survival::{function}({formula}, data)"}
    return Case(title, lambda: censored(50_000, ties), {"formula": formula, "family": family}, peers)


def trial(units: int, visits: int) -> pd.DataFrame:
    """Two arms, with drop-out and missed visits."""
    rng = np.random.default_rng(units)
    unit, visit = np.indices((units, visits)).reshape(2, -1)
    lags = np.abs(np.subtract.outer(range(visits), range(visits)))
    errors = rng.multivariate_normal(np.zeros(visits), 0.3 + 0.7**lags, units).ravel() * (1 + visit / 10)
    data = pd.DataFrame(
        {"id": unit, "visit": visit + 1, "arm": unit % 2, "base": rng.normal(size=units).round(4)[unit]}
    )
    data["y"] = (0.1 * data.arm * visit + 0.5 * data.base + errors).round(4)
    return data[(visit < rng.geometric(0.05, units)[unit]) & (rng.random(len(data)) > 0.05)]


def _repeated(title: str, units: int, visits: int, errors: dict[str, Any], peers: list[str]) -> Case:
    formula = "y ~ arm * factor(visit) + base"
    calls = {
        "mmrm": "mmrm::mmrm(y ~ arm * v + base + us(v | g), transform(data, v = factor(visit), g = factor(id)))",
        "gls": f"nlme::gls({formula}, data, corSymm(form = ~ visit | id), varIdent(form = ~ 1 | visit))",
        "gls, corAR1": f"nlme::gls({formula}, data, corAR1(form = ~ visit | id))",
    }
    keys = {"formula": formula, "series_by": "id", "order_by": "visit", **errors}
    return Case(title, lambda: trial(units, visits), keys, {peer: calls[peer] for peer in peers}, "reml")


def surveyed(rows: int, clusters: int) -> pd.DataFrame:
    """Two clusters in each stratum."""
    data = with_groups("binomial", rows, g=clusters)
    return data.assign(s=data.g // 2, w=np.random.default_rng(1).lognormal(0, 0.7, rows).round(4))


SURVEY = {"weights": {"column": "w", "kind": "sampling"}, "survey": {"strata": "s", "cluster": "g"}}


def _survey(title: str, family: str, method: str, in_r: str) -> Case:
    """R's time includes svydesign, as ours includes reading the design."""
    formula = "y ~ x0 + x1 + x2 + x3 + x4"
    call = f"survey::svyglm({formula}, svydesign(~g, strata = ~s, weights = ~w, data = data), family = {in_r})"
    keys = {"formula": formula, "family": family, **SURVEY}
    return Case(title, lambda: surveyed(200_000, 1000), keys, {"svyglm": call}, method)


def endogenous(rows: int) -> pd.DataFrame:
    """Five controls, and two instruments for d."""
    rng = np.random.default_rng(rows)
    data = pd.DataFrame(rng.standard_normal((rows, 7)).round(4), columns=[*(f"x{j}" for j in range(5)), "z0", "z1"])
    shared = rng.standard_normal(rows)
    data["d"] = (0.3 * data.z0 + 0.2 * data.z1 + 0.5 * data.x0 + shared).round(4)
    return data.assign(y=(data.d + 0.5 * data.x0 - 0.3 * data.x1 + shared + rng.standard_normal(rows)).round(4))


INSTRUMENTED = "y ~ x0 + x1 + x2 + x3 + x4 | d ~ z0 + z1"


def panel(family: str, rows: int = 1_000_000) -> pd.DataFrame:
    """Firms in 20 years, in no order. The predictors go with the firms' effects."""
    rng = np.random.default_rng(1)
    firm, year = np.divmod(rng.permutation(rows), 20)
    effect = rng.normal(0, 0.7, rows // 20)[firm]
    data = pd.DataFrame({f"x{j}": (rng.standard_normal(len(firm)) + effect / 2).round(4) for j in range(2)})
    eta = data.to_numpy() @ [0.3, -0.2] + effect + year / 50
    y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.normal(eta).round(4)
    return data.assign(firm=firm, year=2000 + year, y=y)


def _absorbed(title: str, family: str, method: str, function: str) -> Case:
    formula = "y ~ x0 + x1 | firm + year"
    call = f"fixest::{function}({formula}, data, cluster = ~firm, nthreads = 1, notes = FALSE)"
    return Case(title, lambda: panel(family), {"formula": formula, "family": family}, {"fixest": call}, method)


_FREE = {"covariance": "unstructured"}
_BOTH = ["glmmTMB", "lme4"]
CASES = {
    "mle-groups": _mixed("Logistic, 50,000 rows in 1,000 groups", "binomial", "(1 | g)", _BOTH, g=1000),
    "mle-slopes": _mixed(
        "Logistic with slopes, 50,000 rows in 1,000 groups", "binomial", "(x0 | g)", _BOTH, g=1000, slopes=0.4
    ),
    "mle-crossed": _mixed(
        "Logistic, 50,000 rows in 1,000 × 100 crossed groups", "binomial", "(1 | g) + (1 | h)", _BOTH, g=1000, h=100
    ),
    "mle-nested": _mixed(
        "Poisson, 50,000 rows in 5,000 groups nested in 500",
        "poisson",
        "(1 | g) + (1 | h)",
        ["glmmTMB"],
        nested=True,
        g=5000,
        h=500,
    ),
    "reml-insteval": _linear_mixed(
        "Linear, InstEval, 2,972 × 1,128 crossed groups",
        "y ~ service + (1 | s) + (1 | d)",
        lambda: from_r("lme4", "InstEval"),
    ),
    "reml-insteval-three": _linear_mixed(
        "Linear, InstEval, with a third grouping",
        "y ~ service + (1 | s) + (1 | d) + (1 | dept:service)",
        lambda: from_r("lme4", "InstEval"),
    ),
    "reml-slopes": _linear_mixed(
        "Linear with slopes, 100,000 rows in 5,000 groups",
        "y ~ x0 + x1 + x2 + x3 + x4 + (x0 | g)",
        lambda: with_groups("gaussian", 100_000, slopes=0.4, g=5000),
    ),
    "reml-visits": _repeated("MMRM, 10,000 units at 6 visits", 10_000, 6, _FREE, ["mmrm"]),
    "reml-visits-small": _repeated("MMRM, 1,000 units at 4 visits", 1000, 4, _FREE, ["mmrm", "gls"]),
    "reml-panel": _repeated("AR(1), 10,000 units at 6 visits", 10_000, 6, {"ar": 1}, ["gls, corAR1"]),
    "mle-ordinal": Case(
        "Ordinal, 50,000 × 11, five categories",
        lambda: simulated("ordinal", 50_000, 11),
        {"formula": "y ~ .", "family": "ordinal"},
        {"clm": "ordinal::clm(factor(y) ~ ., data = data)", "polr": "MASS::polr(factor(y) ~ ., data, Hess = TRUE)"},
    ),
    "mle-probit": Case(
        "Ordered probit, 50,000 × 11, five categories",
        lambda: simulated("ordinal", 50_000, 11),
        {"formula": "y ~ .", "family": "ordinal", "link": "probit"},
        {"clm": "ordinal::clm(factor(y) ~ ., data = data, link = 'probit')"},
    ),
    "mle-negbinomial": _mixed(
        "Negative binomial, 50,000 rows in 1,000 groups", "negbinomial", "(1 | g)", ["glmmTMB"], g=1000
    ),
    "mle-zip": _two_parts("Zero-inflated Poisson, 50,000 rows", "zero_inflated_poisson", "zeroinfl", "poisson"),
    "mle-zinb": _two_parts(
        "Zero-inflated negative binomial, 50,000 rows", "zero_inflated_negbinomial", "zeroinfl", "nbinom2"
    ),
    "mle-hurdle": _two_parts(
        "Hurdle negative binomial, 50,000 rows", "hurdle_negbinomial", "hurdle", "truncated_nbinom2"
    ),
    "2sls": Case(
        "Two-stage least squares, 1,000,000 rows",
        lambda: endogenous(1_000_000),
        {"formula": INSTRUMENTED},
        {"fixest": f"fixest::feols({INSTRUMENTED}, data, nthreads = 1)"},
        "2sls",
    ),
    "mle-cox": _survival("Cox, 50,000 rows, times in whole days", "cox", "coxph"),
    "mle-cox-untied": _survival("Cox, 50,000 rows, no ties", "cox", "coxph", ties=False),
    "mle-survey": _survey("Logistic, a survey of 200,000 in 1,000 clusters", "binomial", "mle", "quasibinomial"),
    "ols-survey": _survey("Linear, a survey of 200,000 in 1,000 clusters", "gaussian", "ols", "gaussian"),
    "ols-absorbed": _absorbed("Linear, 1,000,000 rows, 50,000 × 20 fixed effects", "gaussian", "ols", "feols"),
    "mle-absorbed": _absorbed("Poisson, 1,000,000 rows, 50,000 × 20 fixed effects", "poisson", "mle", "fepois"),
    "mle-weibull": _survival("Weibull, 50,000 rows", "weibull", "survreg"),
}
HEADER = ["Likelihood fit", "bothways", "Against", "Its time", "Ratio", "Greatest gap, in standard errors"]


def _ours(case: Case, data: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    with warnings.catch_warnings(action="ignore"):
        seconds, result = quickest(lambda: bothways.fit(data=data, fits={case.method: None}, checks=False, **case.keys))
    return seconds, result[result.role == "coefficient"].set_index("term")


def rows(case: Case, folder: Path) -> Iterator[list[str]]:
    """The slopes are matched by name. A peer that is less accurate, or disagrees, is marked."""
    data = case.data()
    data.to_csv(folder / "likelihood.csv", index=False)
    seconds, found = _ours(case, data)
    for name, call in case.peers.items():
        rscript = os.environ.get(f"RSCRIPT_{call.partition('::')[0].upper()}", "Rscript")  # a package in another R
        command = [rscript, "likelihood.R", str(folder / "likelihood.csv"), call]
        peer = json.loads(subprocess.check_output(command, cwd=HERE, env=ONE_THREAD))
        slopes = pd.Series(peer["slopes"])
        own = found.loc[slopes.index]
        gap = float(np.max(np.abs((own.estimate - slopes) / own.sd).to_numpy()))
        verdict = f"{gap:.3f}" if gap < _SAME_ACCURACY else f"{gap:.3f}: they differ"
        ratio = peer["seconds"] / seconds
        yield [case.title, f"{seconds:.2f} s", name, f"{peer['seconds']:.2f} s", f"{ratio:.1f}", verdict]
