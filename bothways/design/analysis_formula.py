"""An analysis's formula, submodels and subset, parsed and checked against the data's columns."""

from collections.abc import Collection
from dataclasses import replace

from bothways.config.schema import Analysis
from bothways.errors import InputError, listing, located, quoted, suggestion
from bothways.families import family_of
from bothways.formula.evaluate import check_calls
from bothways.formula.syntax import Node, parse
from bothways.formula.terms import Formula, columns_of, expand, parse_formula, parse_submodel


def formula_of(analysis: Analysis, columns: Collection[str]) -> tuple[Formula, Node | None]:
    """With the subset, for data that have these columns."""
    tree, subset = parsed(analysis, columns)
    weights = analysis.weights.column if analysis.weights else None
    with located("formula"):
        formula = expand(
            tree, [name for name in columns if name and name not in (weights, analysis.by, *analysis.survey_columns)]
        )
    formula = replace(formula, submodels=_submodels(analysis, formula.response, columns))
    _check_focus(analysis, formula)
    return formula, subset


def parsed(analysis: Analysis, columns: Collection[str]) -> tuple[Node, Node | None]:
    """The formula and the subset. Whether T, F and pi are constants depends on the `columns`."""
    with located("formula"):
        tree = parse_formula(analysis.formula, columns)
        check_calls(tree, also=("cbind", "Surv", "strata"))
        if any(node.is_call("is.na") for node in tree.walk()):
            raise InputError(
                "is.na() works only in `subset`, as a row with a missing value in a column of the formula is left "
                "out first. Compute the term as a column of the data."
            )
    if not analysis.subset:
        return tree, None
    with located("subset"):
        subset = parse(analysis.subset, columns)
        check_calls(subset)
        if any(node.lag for node in subset.walk()):
            raise InputError("lag() cannot be used here, as lags are taken within the subset.")
    return tree, subset


def _check_focus(analysis: Analysis, formula: Formula) -> None:
    predictors = columns_of(formula.variables)
    if analysis.outline.has("two parts"):
        predictors += columns_of(dict(formula.submodels)["zero"].variables)
    for name in analysis.focus:
        if name not in predictors:
            within = next((node.columns for node in formula.variables if node.label == name), predictors)
            raise InputError(f"focus: {quoted(name)} is not a column among the predictors. {suggestion(name, within)}")


def _submodels(analysis: Analysis, response: Node, columns: Collection[str]) -> tuple[tuple[str, Formula], ...]:
    parameters = family_of(analysis.family, analysis.outline.link).parameters
    known = [parameter.name for parameter in parameters]
    constant = {parameter.name: "~ 1" for parameter in parameters if parameter.always_has_formula}
    found = {}
    for name, source in (constant | analysis.submodels).items():
        with located(f"submodels: {name}"):
            if name not in known:
                others = f"It has {listing(known)}." if known else "It has none beside the mean."
                raise InputError(f"`family: {analysis.family}` has no such parameter. {others}")
            found[name] = parse_submodel(response, source, columns)
            for variable in found[name].variables:
                check_calls(variable)
    return tuple((name, found[name]) for name in known if name in found)
