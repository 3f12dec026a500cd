"""Long runs of nutpie on two simulated studies with group terms. It needs the benchmark's peer environment."""

import json
from importlib.metadata import version
from pathlib import Path

import arviz
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
from scipy.special import expit

SD = 2.0


def simulate():
    """x has mean 0 and mean square 1, so the standardised effects are the printed ones."""
    rng = np.random.default_rng(1)
    person, item = np.divmod(np.arange(360), 8)
    visit = np.arange(360) // 4
    x = rng.normal(size=360) + rng.normal(size=45)[person] / 2
    x = (x - x.mean()) / x.std()
    effects = rng.multivariate_normal([0, 0], [[1.5, 0.5], [0.5, 0.7]], 45)[person]
    eta = -0.5 + 0.8 * x + effects[:, 0] + effects[:, 1] * x + 0.6 * rng.normal(size=8)[item]
    mean = np.exp(0.5 + 0.3 * x + 0.4 * rng.normal(size=45)[person] + 0.6 * rng.normal(size=90)[visit])
    responses = {"event": (rng.random(360) < expit(eta)).astype(int), "count": rng.poisson(rng.gamma(3, mean / 3))}
    return pd.DataFrame({"x": x, "person": person, "visit": visit, "item": item} | responses)


def intercepts(data, name):
    sd = pm.Exponential(f"sd(Intercept|{name})", 1)
    effects = sd * pm.Normal(name, shape=data[name].nunique())
    pm.Deterministic(f"Intercept|{name}[2]", effects[2])
    return effects[data[name].to_numpy()]


def fixed(data):
    return pm.Normal("Intercept", 0, SD) + pm.Normal("x", 0, SD) * data.x.to_numpy()


def crossed(data):
    first, second = pm.Exponential("sd(Intercept|person)", 1), pm.Exponential("sd(x|person)", 1)
    correlation = pm.Uniform("cor(Intercept,x|person)", -1, 1)
    z = pm.Normal("person", shape=(2, 45))
    shifts, slopes = first * z[0], second * (correlation * z[0] + pm.math.sqrt(1 - correlation**2) * z[1])
    pm.Deterministic("Intercept|person[3]", shifts[3])
    pm.Deterministic("x|person[7]", slopes[7])
    person = data.person.to_numpy()
    eta = fixed(data) + shifts[person] + slopes[person] * data.x.to_numpy() + intercepts(data, "item")
    pm.Bernoulli("event", logit_p=eta, observed=data.event)


def nested(data):
    eta = fixed(data) + intercepts(data, "person") + intercepts(data, "visit")
    pm.NegativeBinomial("count", mu=pm.math.exp(eta), alpha=pm.LogNormal("theta", 2, 3), observed=data["count"])


def summaries(draws):
    found = {"estimate": draws.mean(), "sd": draws.std(), "mcse": arviz.mcse(draws)}
    found["mcse_sd"] = arviz.mcse((draws - draws.mean()) ** 2) / (2 * draws.std())
    for end, tail in {"lower": 0.025, "upper": 0.975}.items():
        found |= {end: np.quantile(draws, tail), f"mcse_{end}": arviz.mcse(draws, method="quantile", prob=tail)}
    return {name: float(f"{np.asarray(value).item():.6g}") for name, value in found.items()}


data = simulate()
data.to_csv("data/grouped.csv", index=False)
results = {"versions": {name: version(name) for name in ("pymc", "nutpie")}}
for build in (crossed, nested):
    with pm.Model() as model:
        build(data)
    compiled = nutpie.compile_pymc_model(model)
    run = nutpie.sample(compiled, draws=10_000, chains=4, cores=1, seed=1, target_accept=0.9, progress_bar=False)
    print(build.__name__, int(run.sample_stats.diverging.sum()), "divergent transitions")
    scalars = {name: draws.to_numpy() for name, draws in run.posterior.items() if draws.ndim == 2}
    results[build.__name__] = {name: summaries(draws) for name, draws in scalars.items() if not name.endswith("__")}
Path("group_posteriors.json").write_text(json.dumps(results, indent=1) + "\n")
