"""The table of methods. Each module has one function: fit(Request) -> Fit."""

from dataclasses import replace
from importlib import import_module

import numpy as np

from bothways import progress
from bothways.arrays import one_thread
from bothways.config.schema import FitOptions
from bothways.data.design import Design
from bothways.errors import InputError, located
from bothways.inference.existence import without_numbers
from bothways.inference.request import Request
from bothways.records import Fit
from bothways.serial import digest

# Modules are imported on use, because statsmodels takes a second to load.
# A method without an entry has a module of its own name.
_MODULES = {
    "mixed": {"reml": "mixed_likelihood", "mle": "mixed_likelihood", "bayes": "mixed_bayes"},
    "autoregressive": {"mle": "ar_mle", "bayes": "ar_bayes"},
}
_GLM_MODULES = {"mle": "glm_mle", "bayes": "glm_bayes"}


def fit_seed(seed: int, analysis: str, label: str) -> int:
    """From names, so that adding a fit changes no other. It fits a JSON number exactly."""
    return int(digest([seed, analysis, label])[:12], 16)


def check_response(design: Design, options: FitOptions) -> None:
    """A fractional response has no likelihood, so only a fit with robust errors is right for it."""
    if design.response.fractional and options.se in (None, "classical"):
        whole = (
            "For a rate, model the count with offset(log(exposure))."
            if design.family == "poisson"
            else "For successes out of trials, write cbind(successes, failures)."
        )
        raise InputError(
            f"{design.response.fractional}, which is fractional: not a whole number of events. {whole} "
            "To model only the mean, give every fit robust errors: `fits: {mle: {se: hc3}}`."
        )


def run_fit(
    design: Design, analysis: str, label: str, options: FitOptions, level: float, seed: int, frugal: bool = False
) -> Fit:
    module = _MODULES.get(design.kind, _GLM_MODULES).get(options.method, options.method)
    method = import_module(f"{__name__}.{module}")
    own_seed = fit_seed(seed, analysis, label)
    with one_thread(), located(f"fits.{label}"), progress.task(f"{analysis}, {label}"):
        check_response(design, options)
        try:
            fit = method.fit(Request(design, options, level, np.random.default_rng(own_seed), frugal))
        except (FloatingPointError, np.linalg.LinAlgError) as error:
            reason = f"The fit did not converge: its arithmetic broke down ({error}). Look for extreme values."
            interval = "credible" if options.ess else "" if options.penalty else "confidence"
            fit = without_numbers(design, interval, reason, status="not_converged")  # type: ignore[arg-type]
    return replace(fit, label=label, method=options.method, seed=own_seed)
