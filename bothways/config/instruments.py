"""What can be asked of a model with instruments."""

from typing import TYPE_CHECKING

from bothways.config.catalogue import reference_method
from bothways.errors import InputError, quoted
from bothways.formula.terms import Formula, columns_of, expand, parse_formula

if TYPE_CHECKING:
    from bothways.config.schema import Analysis


def check_instruments(analysis: "Analysis") -> None:
    outline = analysis.outline
    if not outline.instrumented:
        return
    refusal = "instruments are not available with"
    for key in ("ar", "covariance", "submodels"):
        if getattr(analysis, key):
            raise ValueError(f"{refusal} `{key}`. Remove it, and allow for such errors with the fit's `se`.")
    if not outline.has("normal errors"):
        raise ValueError(
            f"{refusal} `family: {outline.family}`, as two-stage least squares needs a linear model. Remove `family` "
            "to model the mean of a numeric response, which may be 0 or 1, and give the fit `se: hc1`."
        )
    if outline.groups:
        raise ValueError(f"{refusal} group terms such as (1 | g). Absorb the groups: y ~ w | g | x ~ z.")
    if analysis.simulate:
        raise ValueError(
            "`simulate` holds the predictors fixed, which would make an endogenous one exogenous. Remove `simulate`."
        )
    if analysis.impute:
        raise ValueError(
            f"{refusal} `impute`, as Rubin's rules would hide a weak instrument. Remove it to use the complete rows."
        )
    methods = {options.method or label for label, options in analysis.fits.items()}
    if methods and (reference := reference_method(outline).name) not in methods:
        raise ValueError(
            f"a model with instruments needs the fit `{reference}`, which finds whether they are weak. Add it. For "
            "least squares alone, write an analysis without instruments."
        )
    try:
        _check_roles(_formula(analysis))
    except InputError as error:
        raise ValueError(f"formula: {error}") from None


def instrumented_columns(analysis: "Analysis") -> list[str]:
    """The data's columns that only the endogenous terms use. They are the focus, unless one is given."""
    if not analysis.outline.instrumented:
        return []
    formula = _formula(analysis)
    assert formula.first_stage is not None
    exogenous = columns_of(formula.first_stage.variables)
    return [name for name in columns_of(node for term in formula.endogenous for node in term) if name not in exogenous]


def _formula(analysis: "Analysis") -> Formula:
    """Without the columns that a dot stands for, none of which is named after a |."""
    return expand(parse_formula(analysis.formula), [])


def _check_roles(formula: Formula) -> None:
    assert formula.first_stage is not None
    if not formula.endogenous:
        raise InputError("no predictor is instrumented. Name one before the second ~, as x in y ~ w | x ~ z.")
    exogenous = set(map(frozenset, formula.first_stage.terms))
    controls = [term for term in formula.terms if term not in formula.endogenous]
    for term in formula.endogenous:
        name = ":".join(node.label for node in term)
        if frozenset(term) in exogenous:
            raise InputError(
                f"{quoted(name)} is endogenous, so it cannot also be a control or an instrument. In y ~ w | x ~ z, "
                "write each term once. For an interaction, write y ~ w | x + x:w ~ z + z:w."
            )
        for control in controls:
            if set(columns_of(term)) <= set(columns_of(control)):
                raise InputError(
                    f"the control {quoted(':'.join(node.label for node in control))} is made from the endogenous "
                    f"{quoted(name)}, so it needs an instrument too, as in y ~ w | x + x:w ~ z + z:w. If it is "
                    "exogenous all the same, give it a column of its own in the data."
                )
    if not formula.excluded:
        raise InputError(
            "there are too few instruments: all that follows the second ~ is a control already. An instrument must be "
            "left out of the response's equation, as z is in y ~ w | x ~ z."
        )
    for term in formula.excluded:
        if set(formula.response.columns) <= set(columns_of(term)):
            name = ":".join(node.label for node in term)
            raise InputError(f"the instrument {quoted(name)} is made from the response, so it is not valid. Remove it.")
    if formula.intercept != formula.first_stage.intercept:
        raise InputError("both stages have an intercept, or neither. Write `0 +` before the first | alone.")
    if set(formula.offsets) != set(formula.first_stage.offsets) or formula.first_stage.groups:
        raise InputError("the endogenous terms and the instruments cannot include an offset or a group term.")
