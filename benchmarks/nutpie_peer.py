"""python nutpie_peer.py METHOD FILE FAMILY FORMULA SD -> JSON, as peers.R. Runs in the peers' own environment.

Compilation is left out of the time, which is the most that a warm cache could save.
"""

import json
import sys
import time

import arviz
import bambi
import numpy as np
import nutpie
import pandas as pd
import pymc as pm

method, path, family, formula, sd = sys.argv[1:]
data = pd.read_csv(path)


def from_formula() -> tuple[pm.Model, list[str]]:
    """The model, and the names of its coefficients."""
    normal = bambi.Prior("Normal", mu=0, sigma=float(sd))
    model = bambi.Model(
        formula.replace("~ .", "~ " + " + ".join(data.columns.drop("y"))),
        data.astype({"y": "category"}) if family == "multinomial" else data,
        family={"binomial": "bernoulli", "multinomial": "categorical"}.get(family, family),
        priors={"Intercept": normal, "common": normal},
        center_predictors=False,
    )
    model.build()
    return model.backend.model, ["Intercept", *model.components[model.family.likelihood.parent].common_terms]


def lasso() -> tuple[pm.Model, list[str]]:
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


model, common = lasso() if method == "bayes_lasso" else from_formula()
compiled = nutpie.compile_pymc_model(model)
started = time.perf_counter()
draws = 500 if len(data) > 10_000 else 4000
posterior = nutpie.sample(compiled, draws=draws, tune=400, chains=1, seed=1, progress_bar=False).posterior
seconds = time.perf_counter() - started

values = [posterior[name].to_numpy()[0].reshape(draws, -1) for name in common]
coefficients = (np.stack(values, axis=2) if family == "multinomial" else np.hstack(values)).reshape(draws, -1)
scales = [posterior[name].to_numpy()[0] for name in posterior.data_vars if name.endswith(("sigma", "penalty"))]
ess = min(float(arviz.ess(column[None])) for column in [*coefficients.T, *scales])
print(json.dumps({"seconds": seconds, "ess": ess, "mean": list(coefficients.mean(0)), "sd": list(coefficients.std(0))}))
