"""The thresholds of an ordinal model as estimates, and the separation that needs them to move apart."""

from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, row_norms
from bothways.families.ordinal import Ordinal
from bothways.inference import tabulate
from bothways.inference.anova import maximum_likelihood
from bothways.inference.separation import Separation, find_separation
from bothways.inference.solution import Wald, t_summary
from bothways.model.likelihood import Likelihood
from bothways.results import Estimate


def with_thresholds(
    wald: Wald, likelihood: Likelihood, point: Floats, factor: Floats
) -> tuple[Wald, tuple[Estimate, ...]]:
    """`point` is the freed likelihood's, and `factor` the root of its covariance, with the columns of `wald`'s.

    The solution returned can test hypotheses about them. They have no p-values, as zero means nothing for them.
    """
    model = wald.model
    assert isinstance(model.family, Ordinal)
    intercept, widths = model.reduction.to_printed[0], slice(likelihood.mean_dimension, likelihood.dimension)
    rows = (model.family.cut_matrix * np.exp(point[widths])) @ factor[widths] - intercept @ wald.factor
    # With few clusters, a threshold is as uncertain as the intercept whose place it takes.
    stretch, df = (1.0, np.inf) if callable(wald.df) else wald.t_reference(intercept[None], 1)
    columns = t_summary(model.thresholds(wald.parameters)[:, 0], stretch * row_norms(rows), df, wald.level)
    columns["sd"] = columns["sd"] / stretch
    del columns["p_value"]
    keys = model.auxiliary_keys[: len(rows)]
    if model.reduction.is_arbitrary[0] or not wald.known(intercept[None])[0]:
        return wald, tabulate.estimates(keys, {})
    auxiliary = {**wald.auxiliary, **dict(zip(model.threshold_terms, rows, strict=True))}
    return replace(wald, auxiliary=auxiliary), tabulate.estimates(keys, columns)


def parting(likelihood: Likelihood) -> Separation | None:
    """Separation in which an inner category widens without end, as when one group is never above it and the other
    never below. Its directions are those of the freed likelihood.
    """
    if not isinstance(likelihood.family, Ordinal):
        return None
    found = find_separation(*maximum_likelihood(likelihood.freed()))
    if found is None or not np.any(np.abs(found.directions[likelihood.mean_dimension :]) > 1e-7):
        return None
    return found
