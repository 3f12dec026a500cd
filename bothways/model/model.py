"""A family, its linear predictors, any groups or autoregressive errors, and a prior."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bothways.arrays import Floats
from bothways.config.catalogue import Outline
from bothways.design.design import Design, NewRows
from bothways.design.observations import Observations
from bothways.design.reduction import Reduction
from bothways.families import Family
from bothways.model import autoregression, groups
from bothways.model.parameters import Parameters
from bothways.model.priors import NormalPrior

Key = tuple[str, str, str]
"""An estimate's role, outcome and term."""


@dataclass(frozen=True)
class Model:
    design: Design
    prior: NormalPrior | None = None
    """Of the coefficients, once a Bayesian method has chosen it."""

    def under(self, prior: NormalPrior) -> "Model":
        return replace(self, prior=prior)

    @property
    def normal_prior(self) -> NormalPrior:
        assert self.prior is not None
        return self.prior

    @property
    def outline(self) -> Outline:
        return self.design.outline

    @cached_property
    def family(self) -> Family:
        return self.design.distribution

    @cached_property
    def reduction(self) -> Reduction:
        return self.design.reduction()

    @property
    def predictors(self) -> int:
        """How many linear predictors the mean has."""
        return len(self.design.outcomes)

    @property
    def residual_df(self) -> float:
        return self.design.n - self.reduction.rank * self.predictors

    @property
    def normal_errors(self) -> bool:
        return self.outline.has("normal errors")

    @property
    def log_precisions(self) -> float:
        """Twice what precision weights add to a normal log-likelihood."""
        return self.reduction.log_weights if self.design.weighting == "precision" else 0.0

    @cached_property
    def is_distribution(self) -> bool:
        """Whether the likelihood is a probability of the data, as checks and simulations need it to be."""
        design = self.design
        if design.response.fractional:
            return False
        if self.normal_errors or design.weighting != "precision":
            return True
        # Otherwise a precision weight raises the likelihood to a power, unless it counts trials.
        return bool(np.array_equal(design.vector("weights", 1.0), design.vector("trials", 1.0)))

    # The parameters as they are printed

    def for_each_predictor(self, matrix: Floats) -> Floats:
        return np.kron(np.eye(self.predictors), matrix) if self.predictors > 1 else matrix

    @cached_property
    def to_printed(self) -> Floats:
        """From the working coefficients."""
        return self.for_each_predictor(self.reduction.to_printed)

    @property
    def coefficient_keys(self) -> list[Key]:
        return [("coefficient", outcome, term) for outcome in self.design.outcomes for term in self.design.names]

    @property
    def auxiliary_keys(self) -> list[Key]:
        terms = [parameter.name for parameter in self.family.parameters]
        if self.normal_errors:
            terms.append("sigma2")
        terms += autoregression.terms(self.design.ar) + groups.component_terms(self.design)
        return [("auxiliary", "", term) for term in terms]

    def auxiliary(self, parameters: Parameters) -> dict[str, Floats]:
        """The values of the `auxiliary_keys`, by term."""
        found = {parameter.name: parameters.further[parameter.name] for parameter in self.family.parameters}
        if self.normal_errors:
            found["sigma2"] = found["sigma"] ** 2
        if parameters.partials is not None:
            weights = autoregression.coefficients(parameters.partials)
            found |= dict(zip(autoregression.terms(self.design.ar), weights.T, strict=True))
        return found | groups.components(self.design, parameters.factors)

    def parameters_from(self, coefficients: Floats, auxiliary: Mapping[str, float]) -> Parameters:
        """The inverse of `auxiliary`, for one estimate."""
        weights = np.array([auxiliary[term] for term in autoregression.terms(self.design.ar)])
        return Parameters(
            coefficients[None],
            {parameter.name: np.array([auxiliary[parameter.name]]) for parameter in self.family.parameters},
            autoregression.partials(weights)[None] if self.design.ar else None,
            groups.factors_of(self.design, auxiliary),
        )

    # The distribution of the response

    def eta(self, parameters: Parameters, rows: Observations | NewRows) -> Floats:
        """(draw, linear predictor, row), without group effects."""
        flat = parameters.coefficients.reshape(-1, rows.x.shape[1]) @ rows.x.T + rows.offset
        return flat.reshape(len(parameters), self.predictors, -1)

    def family_at(self, parameters: Parameters) -> Family:
        """With its parameters in place, to go with `eta`. An infinite one leaves the family that it tends to."""
        family = self.family
        values = [parameters.further[parameter.name][:, None, None] for parameter in family.parameters]
        if family.limit is not None and np.isinf(values[-1]).all():
            family, values = family.limit.family, values[:-1]
        # One estimate's values are plain numbers, which also go with an eta that has no axis for draws.
        return family.given([value.item() for value in values] if len(parameters) == 1 else values)

    def given_past(self, parameters: Parameters, rows: Observations) -> tuple[Family, Floats]:
        """Each row's distribution and linear predictors, given the rows before it but not its group's effects."""
        family = self.family_at(parameters)
        eta = self.eta(parameters, rows)
        if parameters.partials is None:
            return family, eta
        weights, spreads = autoregression.filters(parameters.partials)
        reach = np.minimum(rows.index, self.design.ar)
        for lag, earlier in enumerate(rows.lagged):
            eta += weights[:, None, reach, lag] * (earlier.y - self.eta(parameters, earlier))
        sd = parameters.further["sigma"][:, None, None] * spreads[:, None, reach]
        return family.given([sd[0] if len(parameters) == 1 else sd]), eta

    def simulate(self, parameters: Parameters, eta: Floats, rows: Observations, rng: np.random.Generator) -> Floats:
        """(draw, row): a new response, with new effects for every group. A series must have all its rows."""
        if parameters.partials is not None:
            errors = autoregression.simulate(parameters.partials, len(rows), rng)
            return eta[:, 0] + parameters.further["sigma"][:, None] * errors
        for factor, (columns, codes) in zip(parameters.factors, rows.groups, strict=True):
            eta = eta + groups.simulate(factor, columns, codes, rng)[:, None]
        return self.family_at(parameters).simulate(eta, rows.weights, rng)
