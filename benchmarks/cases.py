"""The sampling cases: seeded data, a formula, and priors that every program can state."""

import io
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

ROOT = Path(__file__).resolve().parent.parent
PRIOR_SD = 5.0


@dataclass(frozen=True)
class Case:
    """Every coefficient, the intercept included, is N(0, sd^2). The precision is Gamma(1/2, 1/2).

    Outside the Gaussian family a group sd is exponential with mean 1, which is rstanarm's default too.
    """

    title: str
    data: Callable[[], pd.DataFrame]
    family: str
    peers: tuple[str, ...]
    """R packages that peers.R knows, "nutpie" for bambi's model, or "nutpie NAME" for a function of pymc_models.py."""
    sd: float = PRIOR_SD
    ess: int = 4000
    formula: str = "y ~ ."
    method: str = "bayes"
    prior: Any = None
    """In place of the normal prior, as the config states it."""
    keys: dict[str, Any] = field(default_factory=dict)
    """Further keys of the analysis."""
    peer_draws: int | None = None
    """In place of the usual number, where nutpie or rstanarm would take too long."""


def simulated(family: str, n: int, k: int, strength: float = 1.0, seed: int = 1) -> pd.DataFrame:
    """k coefficients, the intercept among them."""
    rng = np.random.default_rng([seed, n, k])
    x = rng.normal(size=(n, k - 1))
    eta = strength * x @ np.random.default_rng(k).normal(size=(k - 1, 2)) / np.sqrt(k)
    y = {
        "gaussian": lambda: eta[:, 0] + rng.normal(size=n),
        "binomial": lambda: (rng.random(n) < expit(eta[:, 0])).astype(int),
        "poisson": lambda: rng.poisson(np.exp(eta[:, 0] / 2)),
        "ordinal": lambda: np.digitize(eta[:, 0] + rng.logistic(size=n), [-2, -0.7, 0.7, 2]),
        "multinomial": lambda: rng.multinomial(1, softmax(np.c_[np.zeros(n), eta], axis=1)).argmax(axis=1),
    }[family]()
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def _rare_level() -> pd.DataFrame:
    data = simulated("binomial", 500, 4).assign(rare=lambda d: (d.index < 10).astype(int))
    return data.assign(y=np.where(data.rare, data.index == 0, data.y))


def _cars() -> pd.DataFrame:
    return pd.read_csv(ROOT / "data" / "cars.csv").rename(columns={"dist": "y"})


def _sleep() -> pd.DataFrame:
    return pd.read_csv(ROOT / "examples" / "mixed" / "sleepstudy.csv").rename(columns={"Reaction": "y"})


def _diabetes() -> pd.DataFrame:
    return pd.read_csv(ROOT / "examples" / "penalised" / "diabetes.csv").rename(columns={"progression": "y"})


def _few_matter() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(500, 20))
    return pd.DataFrame(x).add_prefix("x").assign(y=(rng.logistic(size=500) < x[:, :3] @ [1.5, -1, 0.5]).astype(int))


def grouped(n: int, **levels: int) -> pd.DataFrame:
    """One predictor, and a factor for each keyword that shifts both the intercept and the slope."""
    data, rng = simulated("gaussian", n, 2), np.random.default_rng([n, *levels.values()])
    for name, count in levels.items():
        level, shift, tilt = rng.permutation(n) % count, *rng.normal(size=(2, count))
        data = data.assign(
            **{name: [f"level {i}" for i in level], "y": data.y + shift[level] + data.x0 * tilt[level] / 4}
        )
    return data


def from_r(package: str, name: str) -> pd.DataFrame:
    script = f"write.csv({package}::{name}, row.names = FALSE)"
    return pd.read_csv(io.BytesIO(subprocess.run(["Rscript", "-e", script], capture_output=True, check=True).stdout))


def _with_groups(y: pd.Series, predictors: list[pd.Series], **groupings: pd.Series) -> pd.DataFrame:
    """The predictors are centred, as rstanarm's prior on the intercept takes them to be."""
    x = pd.DataFrame(np.column_stack(predictors).astype(float)).add_prefix("x")
    return (x - x.mean()).assign(y=y.astype(int), **groupings)


def _toenail() -> pd.DataFrame:
    data = from_r("HSAUR3", "toenail")
    treated = data.treatment == "terbinafine"
    severe = data.outcome == "moderate or severe"
    return _with_groups(severe, [treated, data.time, treated * data.time], g=data.patientID)


def _verbal_aggression() -> pd.DataFrame:
    data = from_r("lme4", "VerbAgg")
    predictors = [data.Anger, data.Gender == "M", data.btype == "scold", data.btype == "shout", data.situ == "self"]
    return _with_groups(data.r2 == "Y", predictors, g=data.id, h=data["item"])


def _grouse_ticks() -> pd.DataFrame:
    data = from_r("lme4", "grouseticks")
    height = (data.HEIGHT - data.HEIGHT.mean()) / data.HEIGHT.std()  # in metres, the peers stick at their random starts
    predictors = [data.YEAR == 96, data.YEAR == 97, height]
    return _with_groups(data.TICKS, predictors, g=data.INDEX, h=data.BROOD, i=data.LOCATION)


def _lecture_ratings() -> pd.DataFrame:
    data = from_r("lme4", "InstEval")
    return _with_groups(data.y, [data.service], g=data.s, h=data.d)


def _many_groups() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x, level = rng.normal(size=(4, 50_000)), rng.integers(1000, size=50_000)
    eta = np.array([-0.5, -0.2, 0.2, 0.5]) @ x + rng.normal(size=1000)[level]
    return _with_groups(pd.Series(rng.random(len(eta)) < expit(eta)), list(x), g=level)


def with_zeros(n: int, k: int, theta: float | None = None) -> pd.DataFrame:
    """Poisson or negative binomial counts, of which a third or so are structural zeros, and more as x0 rises."""
    rng = np.random.default_rng([n, k])
    x = rng.normal(size=(n, k - 1)).round(4)
    rate = np.exp(1 + x @ np.linspace(0.4, -0.2, k - 1)) * (rng.gamma(theta, 1 / theta, n) if theta else 1)
    is_counted = rng.random(n) > expit(0.8 * x[:, 0] - 0.7)
    return pd.DataFrame(x).add_prefix("x").assign(y=rng.poisson(rate) * is_counted)


def _zero_inflated(title: str, family: str, theta: float | None = None) -> Case:
    data = partial(with_zeros, 3000, 4, theta)
    return Case(title, data, family, ("nutpie zero_inflated",), keys={"submodels": {"zero": "~ x0"}}, peer_draws=1000)


def _lung() -> pd.DataFrame:
    data = pd.read_csv(ROOT / "examples/survival/lung.csv").dropna()
    predictors = {"x0": (data.sex == "Female").astype(int), "x1": (data.age - 60) / 10, "x2": data.ecog}
    return pd.DataFrame({"y": data.time / 365, "status": (data.status == "dead").astype(int), **predictors})


def _censored() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.standard_normal((3000, 3)), columns=["x0", "x1", "x2"])
    times = np.exp(data.to_numpy() @ [0.5, -0.3, 0.2]) * rng.weibull(1.4, len(data))
    ends = rng.uniform(0, 3, len(data))
    return data.assign(y=np.minimum(times, ends), status=(times <= ends).astype(int))


_SURV = "Surv(y, status) ~ x0 + x1 + x2"
GROUP_PEERS = ("rstanarm", "nutpie centred", "nutpie noncentred")
HORSESHOE_PEERS = ("rstanarm horseshoe", "nutpie horseshoe")
GIBBS_PEERS = ("MCMCpack", "bayesm")
GLM_PEERS = ("rstanarm", "MCMCpack", "nutpie")
CASES = {
    "cars": Case("Gibbs, cars", _cars, "gaussian", GIBBS_PEERS, sd=30, ess=100_000, method="gibbs"),
    "gibbs": Case(
        "Gibbs, 100,000 × 30", lambda: simulated("gaussian", 100_000, 30), "gaussian", GIBBS_PEERS, method="gibbs"
    ),
    "logistic": Case("Logistic, 3,000 × 4", lambda: simulated("binomial", 3000, 4), "binomial", GLM_PEERS),
    "poisson": Case("Poisson, 3,000 × 4", lambda: simulated("poisson", 3000, 4), "poisson", GLM_PEERS),
    "logistic-large": Case(
        "Logistic, 50,000 × 20", lambda: simulated("binomial", 50_000, 20), "binomial", ("rstanarm", "nutpie")
    ),
    "poisson-large": Case(
        "Poisson, 50,000 × 20", lambda: simulated("poisson", 50_000, 20), "poisson", ("rstanarm", "nutpie")
    ),
    "separated": Case(
        "Logistic, separated, 100 × 4", lambda: simulated("binomial", 100, 4, 1e3), "binomial", GLM_PEERS
    ),
    "rare": Case("Logistic, one event in a level", _rare_level, "binomial", GLM_PEERS),
    "wide": Case(
        "Logistic, 1,000 × 200", lambda: simulated("binomial", 1000, 200), "binomial", ("rstanarm", "nutpie"), sd=1
    ),
    "softmax": Case(
        "Softmax, 3,000 × 4, three classes",
        lambda: simulated("multinomial", 3000, 4),
        "multinomial",
        ("MCMCpack", "nutpie"),
    ),
    "ordinal": Case(
        "Ordinal, 1,000 × 4, five categories",
        lambda: simulated("ordinal", 1000, 4),
        "ordinal",
        ("rstanarm", "nutpie ordinal"),
    ),
    "mixed": Case(
        "Mixed, sleepstudy", _sleep, "gaussian", ("rstanarm", "nutpie"), sd=1000, formula="y ~ Days + (1 | Subject)"
    ),
    "crossed": Case(
        "Mixed, 200 × 50 crossed groups",
        lambda: grouped(3000, g=200, h=50),
        "gaussian",
        ("rstanarm", "nutpie"),
        formula="y ~ x0 + (1 | g) + (1 | h)",
    ),
    "crossed-large": Case(
        "Mixed, 400 × 400 crossed groups",
        lambda: grouped(20_000, g=400, h=400),
        "gaussian",
        GROUP_PEERS[1:],
        formula="y ~ x0 + (1 | g) + (1 | h)",
        peer_draws=8000,
    ),
    "insteval": Case(
        "Mixed, InstEval, 2,972 × 1,128 crossed groups",
        _lecture_ratings,
        "gaussian",
        GROUP_PEERS[1:],
        formula="y ~ x0 + (1 | g) + (1 | h)",
        peer_draws=4000,
    ),
    "toenail": Case("Logistic, toenail", _toenail, "binomial", GROUP_PEERS, formula="y ~ x0 + x1 + x2 + (1 | g)"),
    "verbagg": Case(
        "Logistic, VerbAgg, crossed",
        _verbal_aggression,
        "binomial",
        GROUP_PEERS,
        formula="y ~ x0 + x1 + x2 + x3 + x4 + (1 | g) + (1 | h)",
        peer_draws=1000,
    ),
    "grouseticks": Case(
        "Poisson, grouseticks, nested",
        _grouse_ticks,
        "poisson",
        GROUP_PEERS,
        formula="y ~ x0 + x1 + x2 + (1 | g) + (1 | h) + (1 | i)",
    ),
    "many-groups": Case(
        "Logistic, 50,000 rows in 1,000 groups",
        _many_groups,
        "binomial",
        GROUP_PEERS[1:],  # rstanarm does not finish 350 iterations in ten minutes
        formula="y ~ x0 + x1 + x2 + x3 + (1 | g)",
        peer_draws=800,
    ),
    "horseshoe": Case(
        "Horseshoe, diabetes",
        _diabetes,
        "gaussian",
        HORSESHOE_PEERS,
        method="gibbs",
        prior="horseshoe",
        peer_draws=2000,
    ),
    "horseshoe-logistic": Case(
        "Horseshoe, logistic, 500 × 21", _few_matter, "binomial", HORSESHOE_PEERS, prior="horseshoe", peer_draws=2000
    ),
    "zip": _zero_inflated("Zero-inflated Poisson, 3,000 × 4", "zero_inflated_poisson"),
    "zinb": _zero_inflated("Zero-inflated negative binomial, 3,000 × 4", "zero_inflated_negbinomial", 2.0),
    "weibull": Case("Weibull, 3,000 × 4", _censored, "weibull", ("nutpie weibull",), formula=_SURV),
    "weibull-lung": Case("Weibull, lung", _lung, "weibull", ("nutpie weibull",), formula=_SURV),
    "lasso": Case("Bayesian lasso, diabetes", _diabetes, "gaussian", ("nutpie lasso",), method="bayes_lasso"),
}
