"""Writes horseshoe.json: long nutpie runs under the regularised horseshoe. Needs benchmarks/requirements.txt."""

import json
import runpy
import time
from pathlib import Path

import arviz
import numpy as np
import nutpie
import pandas as pd
import pymc as pm

HERE = Path(__file__).parent
sparse = runpy.run_path(str(HERE.parent / "support" / "sparse.py"))["sparse"]


def model(data, binary):
    """As Piironen and Vehtari (2017) write it, with the scales of docs/priors.md."""
    x, y = data.drop(columns="y").to_numpy(), data["y"].to_numpy()
    n, k = x.shape
    unit, expected = 1.0 if binary else y.std(ddof=1), min(k / 2, 5)
    with pm.Model() as found:
        if binary:
            sigma, centre = (y.mean() * (1 - y.mean())) ** -0.5, np.log(y.mean() / (1 - y.mean()))
        elif k < n:
            sigma, centre = pm.Deterministic("sigma", unit * pm.math.exp(pm.Flat("log_sigma"))), y.mean()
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
    return found


def summary(data, binary=False):
    compiled = nutpie.compile_pymc_model(model(data, binary))
    started = time.process_time()
    run = nutpie.sample(compiled, draws=15_000, tune=1000, chains=1, seed=1, target_accept=0.99, progress_bar=False)
    seconds = time.process_time() - started
    draws = run.posterior["beta"].to_numpy()[0]
    if not binary:
        draws = np.c_[draws, run.posterior["sigma"].to_numpy()[0]]
    columns = [column[None] for column in draws.T]
    ends = {"lower": 0.025, "upper": 0.975}
    found = {
        "estimate": draws.mean(axis=0),
        "sd": draws.std(axis=0),
        "mcse": [arviz.mcse(column) for column in columns],
        "mcse_sd": [arviz.mcse((column - column.mean()) ** 2) / (2 * column.std()) for column in columns],
    }
    for end, tail in ends.items():
        found[end] = np.quantile(draws, tail, axis=0)
        found[f"mcse_{end}"] = [arviz.mcse(column, method="quantile", prob=tail) for column in columns]
    least = min(float(arviz.ess(column)) for column in columns)
    print(f"{least / seconds:.0f} ESS/s, {int(run.sample_stats['diverging'].sum())} divergences", flush=True)
    return {name: [float(f"{float(np.squeeze(value)):.5g}") for value in values] for name, values in found.items()}


diabetes = pd.read_csv(HERE.parents[1] / "examples" / "penalised" / "diabetes.csv")
cases = {
    "diabetes": summary(diabetes.rename(columns={"progression": "y"})),
    "logistic": summary(sparse(100, 10, binary=True), binary=True),
    "wide": summary(sparse(20, 24)),
}
lines = [f'"{name}": {json.dumps(found)}' for name, found in cases.items()]
(HERE / "horseshoe.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
