"""Fills the gaps of a selection, so that it can be coded as any other."""

import numpy as np

from bothways.config.schema import Analysis
from bothways.design.encoder import ModelEncoder
from bothways.design.factors import Factors
from bothways.design.imputation.chain import Chain
from bothways.design.imputation.summary import imputed_by, missingness_of
from bothways.design.missingness import Imputed, Missingness
from bothways.design.rows import Filling, Selection
from bothways.errors import InputError
from bothways.formula.evaluate import Evaluator
from bothways.formula.terms import Formula
from bothways.reading.store import Store


def complete(
    selection: Selection, analysis: Analysis, formula: Formula, seed: int | None
) -> tuple[Selection, Missingness, tuple[Imputed, ...]]:
    """Without a seed, with the values from which every chain starts."""
    chain = Chain(selection, analysis, formula)
    gaps = chain.gaps
    filling = Filling(
        observed={name: selection.table.columns[name] for name in gaps.columns},
        start={name: chain.start.columns[name] for name in gaps.columns},
        memory=gaps.memory,
    )
    missingness = missingness_of(chain)
    if seed is None:
        return selection._replace(table=chain.start, filling=filling), missingness, ()
    # Coding the start leaves its centres in the memory, so that all data sets have the same working coefficients.
    evaluator = Evaluator(chain.start, memory=gaps.memory)
    ModelEncoder(formula, evaluator, Factors(analysis, formula), Store(), chain.start, np.zeros(len(chain.start), bool))
    try:
        traces = chain.run(seed)
    except np.linalg.LinAlgError:
        raise InputError(
            "an imputation model could not be fitted, as its columns determine one another all but exactly. Remove "
            "such a column from the formula or from `using`."
        ) from None
    completed = selection._replace(table=chain.terms.completed(), filling=filling)
    return completed, missingness, imputed_by(chain, traces)
