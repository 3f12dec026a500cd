"""Designs, fits and simulations as the jobs pass them on."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np

from bothways import serial
from bothways.arrays import Floats
from bothways.design.design import Design
from bothways.pipeline.files import result
from bothways.report.numbers import Results
from bothways.results import Fit
from bothways.results.simulation import Simulation

COMPLETE_CASES = "complete_cases.bin"
"""With `impute`, the folder of the design has that of the complete cases in it."""


@contextmanager
def without_collection() -> Iterator[None]:
    """Loaded results are very many objects and no garbage, which the collector would search again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def load_design(job: str) -> Design:
    return Design.load(result(job, "design.json"))


def load_imputed(job: str) -> Design:
    return Design.load(result(job, "imputed.json"))


def save_complete_cases(store: Path, design: Design | str) -> None:
    """Or why there is no such design."""
    if isinstance(design, str):
        (store / COMPLETE_CASES).with_suffix(".txt").write_text(design, encoding="utf-8")
    else:
        design.save((store / COMPLETE_CASES).with_suffix(".json"))


def load_complete_cases(job: str) -> Design | str:
    path = (result(job, "design.bin") / COMPLETE_CASES).with_suffix(".json")
    return Design.load(path) if path.exists() else path.with_suffix(".txt").read_text(encoding="utf-8")


def save_draws(job: str, fits: list[Fit]) -> None:
    """Those of the i-th fit are the array `fit<i>`."""
    draws = {f"fit{index}": fit.draws for index, fit in enumerate(fits) if fit.draws is not None}
    with serial.replacing(result(job, "draws.npz")) as scratch, scratch.open("wb") as file:
        np.savez(file, **draws)


def save_fits(job: str, fits: list[Fit]) -> None:
    """Without their draws."""
    serial.save(result(job, "fits.json"), [replace(fit, draws=None, solution=None) for fit in fits], Fit)


def load_fits(job: str) -> list[Fit]:
    with np.load(result(job, "draws.npz")) as draws:
        fits = serial.load(result(job, "fits.json"), Fit)
        return [replace(fit, draws=draws.get(f"fit{index}")) for index, fit in enumerate(fits)]


def save_batch(job: str, results: Floats) -> None:
    content = BytesIO()  # writing to a file, NumPy does not say when the disk is full
    np.save(content, results)
    serial.write_bytes(result(job, "batch.npy"), content.getvalue())


def load_batch(job: str) -> Floats:
    return np.load(result(job, "batch.npy"))


def load_results(design: str, fits: str, tally: str | None = None) -> Results:
    """From the jobs with these names, and without the draws."""
    simulation = serial.load(result(tally, "simulation.json"), Simulation)[0] if tally else None
    return Results(load_design(design), serial.load(result(fits, "fits.json"), Fit), simulation)
