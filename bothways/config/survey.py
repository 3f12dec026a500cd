"""What can be asked of a sample survey."""

from typing import TYPE_CHECKING

from bothways.config.fields import Section, Text
from bothways.formula.parts import absorbed_sets, set_name
from bothways.formula.terms import formula_parts

if TYPE_CHECKING:
    from bothways.config.schema import Analysis

SURVEY = "sampling weights or `survey`"


class Survey(Section):
    """How the sample was drawn."""

    strata: Text | None = None
    """The column of strata."""
    cluster: Text | None = None
    """The column of the units drawn first (PSUs). Names may repeat from one stratum to the next."""


def implied_survey(analysis: "Analysis") -> Survey | None:
    """Errors cluster on the first absorbed effects by default, and sampling weights must not undo that."""
    sets = absorbed_sets(formula_parts(analysis.formula).absorbed)
    if analysis.survey is not None or not analysis.is_survey or not sets:
        return analysis.survey
    first, *others = sets[0]
    if others or first.kind != "name":
        raise ValueError(
            f"with sampling weights and the effects of {set_name(sets[0])}, name the clusters in "
            "`survey: {cluster: COLUMN}`, or write `survey: {}` if the rows were sampled one by one."
        )
    return Survey(cluster=first.head)


def check_survey(analysis: "Analysis") -> None:
    outline = analysis.outline
    if not outline.survey:
        return
    if analysis.weights and analysis.weights.kind != "sampling":
        raise ValueError(f"`survey` goes with weights of `kind: sampling` or with none, not `{analysis.weights.kind}`.")
    if analysis.survey and analysis.survey.strata is not None and analysis.survey.strata == analysis.survey.cluster:
        raise ValueError("survey: `strata` and `cluster` must be different columns, as a stratum needs two clusters.")
    if outline.groups:
        raise ValueError(
            f"group terms such as (1 | g) are not available with {SURVEY}. Remove them: "
            "`survey: {cluster: COLUMN}` allows for the likeness of rows within a cluster."
        )
    if outline.correlated:
        raise ValueError(
            f"{'`ar`' if outline.ar else '`covariance`'} is not available with {SURVEY}. Remove it: "
            "`survey: {cluster: COLUMN}` allows for any correlation within a cluster."
        )
    if analysis.simulate:
        raise ValueError(
            f"`simulate` is not available with {SURVEY}, as it cannot draw the sample again from its population. "
            "Remove `simulate`."
        )
