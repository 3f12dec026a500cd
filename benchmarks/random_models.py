"""Seeded random analyses: any family, structure and prior, on awkward data."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from bothways.config.catalogue import FAMILIES
from bothways.config.loading import validate_config
from bothways.errors import InputError

_ROWS = 20, 10_000
# What each adds to the formula, and to the analysis's keys.
_STRUCTURES: dict[str, tuple[str, dict[str, Any]]] = {
    "plain": ("", {}),
    "intercepts": (" + (1 | g)", {}),
    "slopes": (" + (x0 | g)", {}),
    "uncorrelated slopes": (" + (x0 || g)", {}),
    "nested": (" + (1 | g) + (1 | g:inner)", {}),
    "crossed": (" + (1 | g) + (1 | h)", {}),
    "crossed slopes": (" + (x0 | g) + (1 | h)", {}),
    "autoregressive": ("", {"ar": 2, "order_by": "time", "series_by": "g"}),
    "unstructured": ("", {"covariance": "unstructured", "order_by": "visit", "series_by": "unit"}),
    "absorbed": (" | g + h", {}),
    "instrumented": (" | endogenous ~ instrument", {}),
    "frequencies": ("", {"weights": {"column": "count", "kind": "frequency"}}),
    "survey": ("", {"weights": {"column": "count", "kind": "sampling"}, "survey": {"cluster": "g"}}),
    "submodel": ("", {}),
}
_PRIORS = {
    "flat": "flat",
    "normal": {"mean": 0, "sd": 2.5},
    "conflicting": {"mean": 3, "sd": 0.3},
    "t": {"df": 3, "mean": 0, "sd": 1},
    "horseshoe": "horseshoe",
}
_FAULTS = ("rare level", "separation", "collinearity", "outliers", "far from zero", "rare events", "unbalanced groups")
_SUBMODELS = {"gaussian": "sigma", "negbinomial": "theta", "gamma": "shape", "beta": "phi", "weibull": "scale"}


class RandomModel(NamedTuple):
    description: str
    data: pd.DataFrame
    keys: dict[str, Any]
    """Of the analysis, with its formula."""


def random_model(seed: int) -> RandomModel:
    rng = np.random.default_rng(seed)
    rows = int(np.exp(rng.uniform(*np.log(_ROWS))))
    slopes = int(rng.integers(1, min(9, rows // 8)))
    faults = [fault for fault in _FAULTS if rng.random() < 0.15]
    structure, prior, keys = _analysis(rng, slopes)
    group_sds = rng.choice([0, 0.02, 0.5, 1, 3], 3)
    data, eta = _predictors(rng, rows, slopes, faults)
    eta = eta + _dependence(rng, data, structure, group_sds, faults)
    data = data.assign(**_response(rng, keys["family"], eta, data.f == "c" if "separation" in faults else False))
    if "outliers" in faults:
        data.loc[:1, "x0"] *= 30
    if "far from zero" in faults:
        data[f"x{slopes - 1}"] = 2000 + 10 * data[f"x{slopes - 1}"]
    sds = [f"group sds {group_sds.tolist()}"] if " g)" in keys["formula"] else []
    parts = [f"{keys['family']} ({keys['link']})", structure, f"{prior} prior", f"{rows} rows", *sds, *faults]
    return RandomModel(", ".join(parts), data, keys)


def _analysis(rng: np.random.Generator, slopes: int) -> tuple[str, str, dict[str, Any]]:
    """The structure comes first, so that one which few families take is drawn as often as the others."""
    structure = str(rng.choice([*_STRUCTURES, "plain", "plain", "intercepts"]))
    terms, further = _STRUCTURES[structure]
    while True:
        family = str(rng.choice([*FAMILIES, "gaussian", "gaussian", "binomial", "binomial", "poisson"]))
        prior = str(rng.choice(list(_PRIORS))) if rng.random() < 0.5 else "auto"
        response = "Surv(y, event)" if "censored" in FAMILIES[family].traits else "y"
        predictors = " + ".join([*(f"x{j}" for j in range(slopes)), "f"]) + str(rng.choice(["", "", " + x0:f"]))
        link = str(rng.choice(FAMILIES[family].links))
        keys = {"formula": f"{response} ~ {predictors}{terms}", "family": family, "link": link} | further
        if structure == "submodel":
            if (name := "zero" if "two parts" in FAMILIES[family].traits else _SUBMODELS.get(family)) is None:
                continue
            keys["submodels"] = {name: "~ f"}
        try:
            return structure, prior, keys | _fits(keys, prior)
        except InputError:  # no method fits this combination
            continue


def _fits(keys: dict[str, Any], prior: str) -> dict[str, Any]:
    """The default fits, with this prior for those that sample."""

    def validated(given: dict[str, Any]) -> Any:
        return validate_config({"analyses": {"model": {"data": "data.csv", **given}}}).analyses["model"]

    defaults = validated(keys)
    if prior == "auto":
        return {}
    takers = [label for label in defaults.fits if {"prior", "max_draws"} <= set(defaults.method(label).options)]
    if not takers:
        raise InputError("no fit takes a prior")
    fits = {"fits": {label: {"prior": _PRIORS[prior]} if label in takers else None for label in defaults.fits}}
    validated(keys | fits)
    return fits


def _predictors(rng: np.random.Generator, rows: int, slopes: int, faults: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
    x = rng.normal(size=(rows, slopes))
    if "collinearity" in faults:
        x[:, 1:2] = x[:, :1] + x[:, 1:2] / 100
    level = rng.permutation(rows) % 3
    if "rare level" in faults:
        level = np.where(np.arange(rows) >= rows - rng.integers(2, 6), 2, level % 2)
    data = pd.DataFrame(x).add_prefix("x").assign(f=np.array(["a", "b", "c"])[level], count=rng.integers(1, 6, rows))
    eta = x @ rng.normal(size=slopes) * rng.choice([0, 0.3, 1]) / np.sqrt(slopes) + np.array([0, 0.4, -0.4])[level]
    return data, eta - 3 * ("rare events" in faults)


def _dependence(
    rng: np.random.Generator, data: pd.DataFrame, structure: str, sds: np.ndarray, faults: list[str]
) -> np.ndarray:
    """Adds the columns that the structures name, and returns this structure's share of the linear predictor."""
    rows = len(data)

    def grouping(most: float) -> np.ndarray:
        levels = int(np.exp(rng.uniform(np.log(3), np.log(max(most, 4)))))
        if "unbalanced groups" in faults:
            return (levels * rng.random(rows) ** 3).astype(int)
        return rng.permutation(rows) % levels

    def effects(index: np.ndarray, sd: float) -> np.ndarray:
        return sd * rng.normal(size=index.max() + 1)[index]

    g, h, inner, visits = (
        grouping(rows / 3),
        grouping(min(rows / 5, 300)),
        rng.integers(3, size=rows),
        rng.integers(2, 9),
    )
    data["g"], data["h"], data["inner"] = (np.char.add("level ", index.astype(str)) for index in (g, h, inner))
    data["time"] = data.groupby("g").cumcount()
    data["unit"], data["visit"] = np.divmod(np.arange(rows), visits)
    data["instrument"], confounder = rng.normal(size=(2, rows))
    data["endogenous"] = data.instrument * rng.choice([0.02, 1]) + confounder
    if structure == "instrumented":
        return data.endogenous.to_numpy() + confounder
    if structure == "unstructured":
        return effects(data.unit.to_numpy(), sds[0])
    if structure in ("plain", "frequencies", "submodel"):
        return np.zeros(rows)
    shift = effects(g, sds[0])
    if "slopes" in structure:
        shift += effects(g, sds[1] / 2) * data.x0.to_numpy()
    if structure == "nested":
        shift += effects(3 * g + inner, sds[2])
    if "crossed" in structure or structure == "absorbed":
        shift += effects(h, sds[2])
    return shift


def _response(rng: np.random.Generator, family: str, eta: np.ndarray, is_separated: Any) -> dict[str, np.ndarray]:
    """Separated rows have the least value, or no event. Dispersion and extra zeros may be absent, at a boundary."""
    rows, traits = len(eta), FAMILIES[family].traits
    means = np.exp(np.clip(eta + 0.5, -8, 8))
    if "censored" in traits:
        times, limits = rng.weibull(rng.choice([0.7, 1, 3]), rows) / means, rng.exponential(2, rows)
        return {"y": np.minimum(times, limits), "event": np.where(is_separated, 0, times < limits)}
    if "poisson" in family or "negbinomial" in family:
        shape = rng.choice([0.3, 2, 1e6]) if "negbinomial" in family else 1e6
        counts = rng.poisson(means * rng.gamma(shape, 1 / shape, rows))
        zeros = rng.choice([0, 0.3]) if "two parts" in traits else 0
        return {"y": np.where(is_separated, 0, counts * (rng.random(rows) >= zeros))}
    shares, precision, shape = expit(np.clip(eta, -5, 5)), rng.choice([3, 50]), rng.choice([0.5, 5])
    draw = {
        "gaussian": lambda: eta + rng.normal(size=rows),
        "student": lambda: eta + rng.standard_t(rng.choice([1.5, 4, 1e6]), rows),
        "gamma": lambda: means * rng.gamma(shape, 1 / shape, rows),
        "beta": lambda: rng.beta(shares * precision, (1 - shares) * precision).clip(1e-6, 1 - 1e-6),
        "binomial": lambda: np.where(is_separated, 0, rng.logistic(size=rows) < eta),
        "ordinal": lambda: np.where(is_separated, 0, np.digitize(eta + rng.logistic(size=rows), [-2, -0.5, 0.5, 2])),
        "multinomial": lambda: np.where(
            is_separated, 0, (np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(rows, 3))).argmax(1)
        ),
    }
    return {"y": draw[family]()}
