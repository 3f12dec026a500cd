"""What a fit's uncertainty takes for granted. Two fits may be compared as equals only if they share it."""

from collections.abc import Callable
from dataclasses import dataclass

from bothways.config.catalogue import Outline
from bothways.config.options import Cluster, FitOptions


@dataclass(frozen=True)
class Assumptions:
    clusters: tuple[str, ...] = ()
    """The columns within whose values rows may depend on each other in any way."""
    survey: bool = False
    trusts_variance: bool = False
    """Whether the rows must vary about their mean as the model says."""
    models_dependence: bool = False
    """Whether group terms or correlated errors describe how the rows depend on each other."""

    def words(self, label: Callable[[str], str] = str) -> str:
        """Completes "assumes ...". `label` names a column."""
        if self.survey:
            return "the survey's design, with any variance"
        if self.clusters:
            return f"independent clusters by {' and by '.join(map(label, self.clusters))}, with any variance"
        if self.models_dependence:
            return "the model's dependence and variance"
        if self.trusts_variance:
            return "independent rows, with the model's variance"
        return "independent rows, with any variance"


def assumptions(model: Outline, options: FitOptions) -> Assumptions:
    """`options` are resolved."""
    if isinstance(options.se, Cluster):
        return Assumptions(clusters=tuple(sorted(options.se.columns)))
    return Assumptions(
        survey=model.survey,
        trusts_variance=options.se in (None, "classical"),
        models_dependence=model.groups or model.correlated,
    )
