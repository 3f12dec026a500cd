"""The sampling cases: seeded data, a formula, and priors that every program can state."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

ROOT = Path(__file__).resolve().parent.parent
PRIOR_SD = 5.0


@dataclass(frozen=True)
class Case:
    """Every coefficient, the intercept included, is N(0, sd^2). The precision is Gamma(1/2, 1/2)."""

    title: str
    data: Callable[[], pd.DataFrame]
    family: str
    peers: tuple[str, ...]
    sd: float = PRIOR_SD
    ess: int = 4000
    formula: str = "y ~ ."
    method: str = "bayes"


def simulated(family: str, n: int, k: int, strength: float = 1.0, seed: int = 1) -> pd.DataFrame:
    """k coefficients, the intercept among them."""
    rng = np.random.default_rng([seed, n, k])
    x = rng.normal(size=(n, k - 1))
    eta = strength * x @ np.random.default_rng(k).normal(size=(k - 1, 2)) / np.sqrt(k)
    y = {
        "gaussian": lambda: eta[:, 0] + rng.normal(size=n),
        "binomial": lambda: (rng.random(n) < expit(eta[:, 0])).astype(int),
        "poisson": lambda: rng.poisson(np.exp(eta[:, 0] / 2)),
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


def grouped(n: int, **levels: int) -> pd.DataFrame:
    """One predictor, and a factor for each keyword that shifts both the intercept and the slope."""
    data, rng = simulated("gaussian", n, 2), np.random.default_rng([n, *levels.values()])
    for name, count in levels.items():
        level, shift, tilt = rng.permutation(n) % count, *rng.normal(size=(2, count))
        data = data.assign(
            **{name: [f"level {i}" for i in level], "y": data.y + shift[level] + data.x0 * tilt[level] / 4}
        )
    return data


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
    "lasso": Case("Bayesian lasso, diabetes", _diabetes, "gaussian", ("nutpie",), method="bayes_lasso"),
}
