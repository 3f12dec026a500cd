"""The response of any family, censored or not."""

from bothways.arrays import Floats
from bothways.config.schema import Analysis
from bothways.design.encoder import check_magnitude
from bothways.design.factors import Factors
from bothways.design.response import Outcome, read_response
from bothways.design.survival import read_times
from bothways.families import family_of
from bothways.families.support import Times
from bothways.formula.evaluate import Evaluator
from bothways.formula.syntax import Node
from bothways.reading.table import Table


def read_outcome(
    node: Node, analysis: Analysis, table: Table, evaluator: Evaluator, factors: Factors, weights: Floats | None
) -> Outcome:
    support = family_of(analysis.family, analysis.outline.link).support
    if isinstance(support, Times):
        outcome = read_times(node, analysis, table, support, weights)
    else:
        outcome = read_response(node, analysis, evaluator, factors, weights)
    check_magnitude(node, outcome.y)
    return outcome
