"""Smallest bulk ESS per second on one core, with set-up and warm-up, and without imports or diagnostics."""

import json
import subprocess
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import bothways
from benchmarks.cases import Case
from benchmarks.timing import ONE_THREAD
from bothways.inference import sampled
from bothways.numerics import driver

HERE = Path(__file__).parent
_AGREEMENT = 5.0  # Monte Carlo standard errors
_FEWEST_EFFECTIVE_DRAWS = 50

Result = dict[str, Any]


def ours(case: Case, data: pd.DataFrame) -> Result:
    """From the data frame to the last draw. The clock stops during diagnostics."""
    clock = {"diagnostics": 0.0}
    convergence, run_chains = driver.convergence, sampled.run_chains

    def timed_convergence(draws: Any) -> Any:
        started, found = time.perf_counter(), convergence(draws)
        clock["diagnostics"] += time.perf_counter() - started
        return found

    def timed_run(*arguments: Any) -> Any:
        chains, clock["end"] = run_chains(*arguments), time.perf_counter()
        return chains

    prior = {"sd": case.sd} | ({"a": 1, "b": 1} if case.family == "gaussian" else {})
    fits = {case.method: {"ess": case.ess} | ({} if case.method == "bayes_lasso" else {"prior": case.prior or prior})}
    with patch.object(driver, "convergence", timed_convergence), patch.object(sampled, "run_chains", timed_run):
        started = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            found = bothways.fit(case.formula, data, family=case.family, checks=False, fits=fits, **case.keys)
    assert found.fits[case.method].status == "ok"
    coefficients = found.query("role == 'coefficient'")
    return {
        "seconds": clock["end"] - started - clock["diagnostics"],
        "ess": found.query("role in ('coefficient', 'auxiliary')").ess_bulk.min(),
        "mean": coefficients.estimate.to_numpy(),
        "sd": coefficients.sd.to_numpy(),
    }


def peer(name: str, case: Case, path: Path, python: str) -> Result:
    program, _, model = name.partition(" ")
    if program == "nutpie":
        command = [python, str(HERE / "nutpie_peer.py"), model or "from_formula"]
    else:
        command = ["Rscript", str(HERE / "peers.R"), name]
    command += [str(path), case.family, case.formula, str(case.sd)]
    if case.peer_draws:
        command.append(str(case.peer_draws))
    done = subprocess.run(command, capture_output=True, text=True, env=ONE_THREAD, check=False)
    if done.returncode:
        raise RuntimeError(f"{name} failed on {case.title}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def agrees(own: Result, other: Result) -> bool:
    """In the coefficients' means and sds. The least ESS bounds every Monte Carlo error."""
    error, k = np.sqrt(1 / own["ess"] + 1 / other["ess"]), len(own["mean"])
    gaps = np.r_[own["mean"] - other["mean"][:k], own["sd"] - other["sd"][:k]] / np.tile(own["sd"], 2)
    return bool(other["ess"] >= _FEWEST_EFFECTIVE_DRAWS and np.abs(gaps).max() < _AGREEMENT * error)


def rows(cases: list[Case], folder: Path, python: str) -> Iterator[list[str]]:
    yield ["Case", "bothways, ESS/s", "Peers, ESS/s", "Ratio to the fastest"]
    for case in cases:
        data = case.data()
        data.to_csv(folder / "case.csv", index=False)
        own = sorted((ours(case, data) for _ in range(3)), key=lambda result: result["seconds"])[1]
        others = {name: peer(name, case, folder / "case.csv", python) for name in case.peers}
        speeds = {name: other["ess"] / other["seconds"] for name, other in others.items() if agrees(own, other)}
        shown = [f"{name} {speeds[name]:,.0f}" if name in speeds else f"{name} (not counted)" for name in others]
        speed = own["ess"] / own["seconds"]
        ratio = f"{speed / max(speeds.values()):.1f}" if speeds else "none"
        yield [case.title, f"{speed:,.0f}", ", ".join(shown), ratio]
