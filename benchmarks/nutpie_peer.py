"""python nutpie_peer.py MODEL FILE FAMILY FORMULA SD [DRAWS] -> JSON, as peers.R.

It runs in the peers' own environment. MODEL is a function of pymc_models.py.
Compilation is left out of the time, which is the most that a warm cache could save.
"""

import json
import sys
import time

import arviz
import numpy as np
import nutpie
import pandas as pd
import pymc_models

name, path, family, formula, sd, *cap = sys.argv[1:]
data = pd.read_csv(path)
model, common = getattr(pymc_models, name)(data, family, formula, float(sd))
compiled = nutpie.compile_pymc_model(model)
started = time.perf_counter()
usual_draws = 500 if len(data) > 10_000 else 4000
draws = int(cap[0]) if cap else usual_draws
warm_up = 400 if draws >= 500 else 150
posterior = nutpie.sample(compiled, draws=draws, tune=warm_up, chains=1, seed=1, progress_bar=False).posterior
seconds = time.perf_counter() - started

values = [posterior[name].to_numpy()[0].reshape(draws, -1) for name in common]
coefficients = (np.stack(values, axis=2) if family == "multinomial" else np.hstack(values)).reshape(draws, -1)
scale_names = [name for name in posterior.data_vars if name.endswith(("sigma", "penalty"))]
scales = [column for name in scale_names for column in posterior[name].to_numpy()[0].reshape(draws, -1).T]
ess = min(float(arviz.ess(column[None])) for column in [*coefficients.T, *scales])
print(json.dumps({"seconds": seconds, "ess": ess, "mean": list(coefficients.mean(0)), "sd": list(coefficients.std(0))}))
