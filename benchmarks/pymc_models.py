"""The models that nutpie samples. A case names one among its peers, as "nutpie lasso".

Each takes the case's data, family, formula and prior sd. It gives the model, and the names of the variables that hold
the coefficients, in bothways' order. A variable whose name ends in sigma or penalty counts towards the least ESS too.
"""

import re

import bambi
import numpy as np
import pandas as pd
import pymc as pm

Built = tuple[pm.Model, list[str]]


def centred(data: pd.DataFrame, family: str, formula: str, sd: float) -> Built:
    return _group_intercepts(data, family, formula, sd, is_centred=True)


def noncentred(data: pd.DataFrame, family: str, formula: str, sd: float) -> Built:
    return _group_intercepts(data, family, formula, sd, is_centred=False)


def _group_intercepts(data: pd.DataFrame, family: str, formula: str, sd: float, is_centred: bool) -> Built:
    groupings = re.findall(r"\(1 \| (\w+)\)", formula)
    x = np.c_[np.ones(len(data)), data.drop(columns=["y", *groupings])]
    with pm.Model() as model:
        eta = pm.math.dot(x, pm.Normal("coefficients", 0, sd, shape=x.shape[1]))
        for name in groupings:
            codes, levels = pd.factorize(data[name])
            sigma = pm.Exponential(f"{name}_sigma", 1 / data.y.std() if family == "gaussian" else 1)
            if is_centred:
                effects = pm.Normal(name, 0, sigma, shape=len(levels))
            else:
                effects = sigma * pm.Normal(name, 0, 1, shape=len(levels))
            eta += effects[codes]
        if family == "gaussian":
            pm.Normal("y", eta, pm.Deterministic("sigma", pm.Gamma("precision", 0.5, 0.5) ** -0.5), observed=data.y)
        elif family == "poisson":
            pm.Poisson("y", pm.math.exp(eta), observed=data.y)
        else:
            pm.Bernoulli("y", logit_p=eta, observed=data.y)
    return model, ["coefficients"]


def from_formula(data: pd.DataFrame, family: str, formula: str, sd: float) -> Built:
    normal = bambi.Prior("Normal", mu=0, sigma=sd)
    model = bambi.Model(
        formula.replace("~ .", "~ " + " + ".join(data.columns.drop("y"))),
        data.astype({"y": "category"}) if family == "multinomial" else data,
        family={"binomial": "bernoulli", "multinomial": "categorical"}.get(family, family),
        priors={"Intercept": normal, "common": normal},
        center_predictors=False,
    )
    model.build()
    return model.backend.model, ["Intercept", *model.components[model.family.likelihood.parent].common_terms]


def ordinal(data: pd.DataFrame, family: str, formula: str, sd: float) -> Built:
    """With bothways' prior on the thresholds, and its form of the likelihood, which is faster than PyMC's own."""
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    cuts = int(y.max())
    shares = np.cumsum(np.bincount(y))[:-1] / len(y)
    with pm.Model() as model:
        eta = pm.math.dot(x - x.mean(0), pm.Normal("slopes", 0, sd, shape=x.shape[1]))
        gaps = pm.LogNormal("gaps_sigma", np.log(4 / cuts), 1.5, shape=cuts - 1)
        passed = pm.math.dot(np.tri(cuts, cuts - 1, -1), gaps)
        thresholds = pm.Normal("level", np.mean(np.log(shares / (1 - shares))), 2.5) + passed - passed.mean()
        above = pm.math.log1pexp(eta[y < cuts] - thresholds[y[y < cuts]]).sum()
        below = pm.math.log1pexp(thresholds[y[y > 0] - 1] - eta[y > 0]).sum()
        pm.Potential("y", pm.math.dot(np.bincount(y)[1:-1], pm.math.log(1 - pm.math.exp(-gaps))) - above - below)
    return model, ["slopes"]


def lasso(data: pd.DataFrame, family: str, formula: str, sd: float) -> Built:
    """Park and Casella's model, which bambi cannot state. Its parameters are on a unit scale."""
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    length = np.linalg.norm(x - x.mean(0), axis=0)
    with pm.Model() as model:
        sigma = pm.Deterministic("sigma", y.std() * pm.math.exp(pm.Flat("log_scale")))
        penalty = pm.math.sqrt(pm.Gamma("squared_penalty", alpha=1, beta=1.78))
        slopes = pm.Deterministic("slopes", sigma * pm.Laplace("unit", 0, 1 / penalty, shape=len(length)) / length)
        centre = y.mean() + y.std() * pm.Flat("shift")
        pm.Deterministic("Intercept", centre - x.mean(0) @ slopes)
        pm.Normal("y", centre + (x - x.mean(0)) @ slopes, sigma, observed=y)
    return model, ["Intercept", "slopes"]


def horseshoe(data: pd.DataFrame, family: str, formula: str, sd: float) -> Built:
    """As Piironen and Vehtari (2017) write it, with the scales of docs/priors.md."""
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    (n, k), binary = x.shape, family == "binomial"
    unit, expected = 1.0 if binary else y.std(ddof=1), min(k / 2, 5)
    with pm.Model() as model:
        if binary:
            sigma, centre = (y.mean() * (1 - y.mean())) ** -0.5, np.log(y.mean() / (1 - y.mean()))
        elif k < n:
            sigma, centre = pm.Deterministic("sigma", unit * pm.math.exp(pm.Flat("log_scale"))), y.mean()
        else:
            precision = pm.Gamma("precision", 0.5, unit**2 / n / 2)
            sigma, centre = pm.Deterministic("sigma", precision**-0.5), y.mean()
        tau = expected / (k - expected) * sigma / n**0.5 * pm.HalfCauchy("tau", 1)
        local = pm.HalfCauchy("local", 1, shape=k)
        slab = (2.5 * unit) ** 2 * pm.InverseGamma("slab", 2, 2)
        regularised = pm.math.sqrt(slab * local**2 / (slab + tau**2 * local**2))
        slopes = pm.Normal("z", shape=k) * tau * regularised / x.std(axis=0)
        level = centre + 2.5 * unit * pm.Normal("level")
        pm.Deterministic("beta", pm.math.concatenate([[level - x.mean(axis=0) @ slopes], slopes]))
        eta = level + (x - x.mean(axis=0)) @ slopes
        if binary:
            pm.Bernoulli("y", logit_p=eta, observed=y)
        else:
            pm.Normal("y", eta, sigma, observed=y)
    return model, ["beta"]


def zero_inflated(data: pd.DataFrame, family: str, formula: str, sd: float) -> Built:
    """Every predictor is in the count part, and x0 in the zero part, under the priors that bothways gives it.

    The other parameters' names end in sigma, so that they count towards the least ESS.
    """
    x = np.c_[np.ones(len(data)), data.drop(columns="y")]
    standard = ((data.x0 - data.x0.mean()) / data.x0.std(ddof=0)).to_numpy()
    with pm.Model() as model:
        rate = pm.math.exp(x @ pm.Normal("coefficients", 0, sd, shape=x.shape[1]))
        counted = pm.math.sigmoid(-pm.Normal("level_sigma", 0, 2) - pm.Normal("slope_sigma", 0, 2) * standard)
        if family == "zero_inflated_poisson":
            pm.ZeroInflatedPoisson("y", counted, rate, observed=data.y)
        else:
            theta = pm.LogNormal("theta_sigma", 2, 3)
            pm.ZeroInflatedNegativeBinomial("y", psi=counted, mu=rate, alpha=theta, observed=data.y)
    return model, ["coefficients"]


def weibull(data: pd.DataFrame, family: str, formula: str, sd: float) -> Built:
    x = np.c_[np.ones(len(data)), data.drop(columns=["y", "status"])]
    with pm.Model() as model:
        eta = pm.math.dot(x, pm.Normal("coefficients", 0, sd, shape=x.shape[1]))
        sigma = pm.LogNormal("sigma", 0, 1)
        residuals = (np.log(data.y.to_numpy()) - eta) / sigma
        pm.Potential("times", data.status.to_numpy() * (residuals - pm.math.log(sigma)) - pm.math.exp(residuals))
    return model, ["coefficients"]
