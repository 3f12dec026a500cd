"""One module for each record of config/catalogue.py, with one function: fit(Request) -> Fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import TypeVar

import numpy as np

from bothways import progress
from bothways.arrays import one_thread
from bothways.config.assumptions import assumptions
from bothways.config.schema import FitOptions
from bothways.design.design import Design
from bothways.errors import InputError, located
from bothways.inference.existence import without_numbers
from bothways.inference.request import Request, fit_seed
from bothways.model.model import Model
from bothways.model.priors import NormalPrior
from bothways.results import Fit
from bothways.threads import shared

T = TypeVar("T")


def check_response(design: Design, options: FitOptions) -> None:
    """A fractional response has no likelihood, so only a fit with robust errors is right for it."""
    if not design.response.fractional or options.se not in (None, "classical"):
        return
    if design.outline.has("events"):
        whole = "For successes out of trials, write cbind(successes, failures)."
    else:
        whole = "For a rate, model the count with offset(log(exposure))."
    if design.groupings:
        robust = "remove the group terms and cluster the errors by the group: `fits: {mle: {se: {cluster: COLUMN}}}`"
    elif design.absorbed:
        robust = "remove `se: classical`, which leaves clustered errors"
    else:
        robust = "give every fit robust errors: `fits: {mle: {se: hc3}}`"
    raise InputError(
        f"{design.response.fractional}, which is fractional: not a whole number of events. {whole} "
        f"To model only the mean, {robust}."
    )


def for_each_fit(design: Design, work: Callable[[T], Fit], fits: Sequence[T]) -> list[Fit]:
    """Those of least squares take about equally long and share no state, so a job's threads take one each.

    Otherwise one fit takes most of the time, and the threads are left to its products.
    """
    with one_thread():  # which would otherwise end with the first to finish
        return shared(work, fits) if design.outline.least_squares else list(map(work, fits))


def run_fit(
    design: Design,
    analysis: str,
    label: str,
    options: FitOptions,
    level: float,
    seed: int,
    frugal: bool = False,
    prior: NormalPrior | None = None,
    seconds: float | None = None,
) -> Fit:
    """A `prior` stands in for the one in the options."""
    own_seed = fit_seed(seed, analysis, label)
    request = Request(Model(design, prior), options, level, np.random.default_rng(own_seed), frugal, seconds)
    module = import_module(f"{__name__}.{request.method.module}")  # on use, as statsmodels takes a second to load
    with one_thread(), located(f"fits.{label}"), progress.task(f"{analysis}, {label}"):
        check_response(design, options)
        try:
            fit = module.fit(request)
        except (FloatingPointError, np.linalg.LinAlgError) as error:
            reason = f"The fit did not converge: its arithmetic broke down ({error}). Look for extreme values."
            fit = without_numbers(request, reason, "not_converged")
    assumes = assumptions(design.outline, options).words() if fit.interval else ""
    return replace(fit, label=label, method=options.method, seed=own_seed, assumes=assumes)
