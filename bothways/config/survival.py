"""What can be asked of a model of the time to an event."""

from typing import TYPE_CHECKING

from bothways.config.catalogue import FAMILIES, METHODS
from bothways.config.options import HETEROSKEDASTIC
from bothways.errors import InputError, quoted
from bothways.formula.survival import Surv, surv_of
from bothways.formula.syntax import Node
from bothways.formula.terms import has_lags, parse_formula

if TYPE_CHECKING:
    from bothways.config.schema import Analysis

_CHOICES = " or ".join(f"`family: {name}`" for name, record in FAMILIES.items() if "censored" in record.traits)


def check_survival(analysis: "Analysis") -> None:
    outline, family = analysis.outline, f"`family: {analysis.family}`"
    response, right = parse_formula(analysis.formula).children
    has_strata = any(node.is_call("strata") for node in right.walk())
    if not outline.has("censored"):
        if response.is_call("Surv"):
            raise ValueError(f"Surv() needs {_CHOICES}, not {family}.")
        if has_strata:
            raise ValueError(f"strata() has no meaning with {family}. Give the column as a term of its own.")
        return
    if not response.is_call("Surv"):
        raise ValueError(f"{family} needs Surv(time, status) on the left of the formula.")
    try:
        times = surv_of(response)
    except InputError as error:
        raise ValueError(f"formula: {error}") from None
    if not outline.has("baseline hazard"):
        if times.start is not None:
            raise ValueError(f"Surv(start, stop, status) is not available with {family}. Use `family: cox`.")
        if has_strata:
            raise ValueError(
                f"strata() is not available with {family}. For a scale in each stratum, as survreg has it, write "
                "`submodels: {scale: ~ COLUMN}`."
            )
    _check_predictors(times, right)
    _check_keys(analysis, times)


def _check_predictors(times: Surv, right: Node) -> None:
    if any(node.is_call("cluster") for node in right.walk()):
        raise ValueError("cluster() is not a term. Write `fits: {mle: {se: {cluster: COLUMN}}}`.")
    outcomes = [*times.stop.columns, *times.status.columns] if times.start is None else []
    if shared := [name for name in outcomes if name in right.columns]:
        raise ValueError(
            f"{quoted(shared[0])} is part of Surv(), and is not known until follow-up ends, so it cannot be a "
            "predictor. For an effect that changes with time, split the rows and write Surv(start, stop, status)."
        )


def _check_keys(analysis: "Analysis", times: Surv) -> None:
    family = f"`family: {analysis.family}`"
    if analysis.order_by is not None or analysis.series_by is not None or has_lags(analysis.formula):
        raise ValueError(f"`order_by`, `series_by` and lag() are not available with {family}, as Surv() has the times.")
    if analysis.simulate and times.start is not None:
        raise ValueError(
            "`simulate` is not available with Surv(start, stop, status), as the predictors are not known past the "
            "observed events. Remove `simulate`."
        )
    resampling = {method.name for method in METHODS if method.resamples}
    wald_fits = [fit for label, fit in analysis.fits.items() if (fit.method or label) not in resampling]
    if kinds := [fit.se for fit in wald_fits if fit.se in HETEROSKEDASTIC]:
        raise ValueError(
            f"`se: {kinds[0]}` is not defined for {family}. For robust errors, write `se: {{cluster: COLUMN}}`."
        )
