"""python nutpie_peer.py FILE FAMILY FORMULA SD -> JSON, as peers.R. Runs in the peers' own environment.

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

path, family, formula, sd = sys.argv[1:]
data = pd.read_csv(path)
formula = formula.replace("~ .", "~ " + " + ".join(data.columns.drop("y")))
if family == "multinomial":
    data["y"] = data["y"].astype("category")
normal = bambi.Prior("Normal", mu=0, sigma=float(sd))
model = bambi.Model(
    formula,
    data,
    family={"binomial": "bernoulli", "multinomial": "categorical"}.get(family, family),
    priors={"Intercept": normal, "common": normal},
    center_predictors=False,
)
model.build()
compiled = nutpie.compile_pymc_model(model.backend.model)
started = time.perf_counter()
draws = 500 if len(data) > 10_000 else 4000
posterior = nutpie.sample(compiled, draws=draws, tune=400, chains=1, seed=1, progress_bar=False).posterior
seconds = time.perf_counter() - started

common = ["Intercept", *model.components[model.family.likelihood.parent].common_terms]
coefficients = np.stack([posterior[name].to_numpy()[0].reshape(draws, -1) for name in common], axis=2).reshape(
    draws, -1
)
scales = [posterior[name].to_numpy()[0] for name in posterior.data_vars if name.endswith("sigma")]
ess = min(float(arviz.ess(column[None])) for column in [*coefficients.T, *scales])
print(json.dumps({"seconds": seconds, "ess": ess, "mean": list(coefficients.mean(0)), "sd": list(coefficients.std(0))}))
