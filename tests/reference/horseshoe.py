"""Writes horseshoe.json: long nutpie runs under the regularised horseshoe. Needs benchmarks/requirements.txt."""

import json
import runpy
import time
from pathlib import Path

import arviz
import numpy as np
import nutpie
import pandas as pd

HERE = Path(__file__).parent
sparse = runpy.run_path(str(HERE.parent / "support" / "sparse.py"))["sparse"]
horseshoe = runpy.run_path(str(HERE.parents[1] / "benchmarks" / "pymc_models.py"))["horseshoe"]


def summary(data, binary=False):
    model, _ = horseshoe(data, "binomial" if binary else "gaussian", "y ~ .", 0.0)
    compiled = nutpie.compile_pymc_model(model)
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
