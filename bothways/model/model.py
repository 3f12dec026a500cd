"""A family, its linear predictors, any groups or correlated errors, and a prior."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bothways.arrays import Floats
from bothways.config.catalogue import Outline
from bothways.design.design import Design, NewRows
from bothways.design.observations import Observations
from bothways.design.reduction import Reduction, reduce_rows
from bothways.families import Family, Parameter
from bothways.families.links import bounded_exp
from bothways.families.ordinal import Ordinal
from bothways.model import autoregression, dependence, groups, unstructured, visit_terms
from bothways.model.diagonal import diagonalised
from bothways.model.parameters import Parameters
from bothways.model.priors import NormalPrior
from bothways.model.priors.auto import AutoPrior
from bothways.numerics.gibbs import DiagonalModel
from bothways.products import product, sparse

Key = tuple[str, str, str]
"""An estimate's role, outcome and term."""


class Submodel(NamedTuple):
    """The linear predictor of one of the family's parameters."""

    design: Design
    reduction: Reduction
    terms: list[str]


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

    @cached_property
    def diagonal(self) -> tuple[DiagonalModel, Floats]:
        """With independent normal errors, under a normal prior."""
        return diagonalised(self.reduction, self.normal_prior, self.design.n)

    @cached_property
    def submodels(self) -> dict[str, Submodel]:
        found = {}
        for name, coding in self.design.submodels.items():
            own = replace(self.design, coding=coding)
            found[name] = Submodel(
                own, reduce_rows(own.blocks(), coding, 0.0), [f"{name}~{term}" for term in own.names]
            )
        return found

    @property
    def predictors(self) -> int:
        """How many linear predictors the mean has."""
        return len(self.design.outcomes)

    @property
    def residual_df(self) -> float:
        gaps = len(self.threshold_terms[1:])  # one threshold is counted as the intercept
        absorbed = self.design.absorbed.parameters - 1 if self.design.absorbed else 0  # as is one effect
        return self.design.n - self.reduction.rank * self.predictors - gaps - absorbed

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
        if design.response.fractional or design.outline.survey:
            return False
        if self.normal_errors or design.weighting != "precision":
            return True
        # Otherwise a precision weight raises the likelihood to a power, unless it counts trials.
        return bool(np.array_equal(design.vector("weights", 1.0), design.vector("trials", 1.0)))

    def parameter_priors(self) -> Iterator[tuple[Floats, Floats]]:
        """For each of the family's parameters, the root and mean of the normal prior on its log-scale coefficients."""
        for name, (mean, sd) in self.normal_prior.used.log_normal.items():
            if submodel := self.submodels.get(name):
                auto = AutoPrior(submodel.design, submodel.reduction, sd)
                yield auto.root({}), auto.mean(np.array([mean]))
            else:
                yield np.array([[1 / sd]]), np.array([mean])

    # The parameters as they are printed

    def for_each_predictor(self, matrix: Floats) -> Floats:
        return np.kron(np.eye(self.predictors), matrix) if self.predictors > 1 else matrix

    @cached_property
    def to_printed(self) -> Floats:
        """From the working coefficients."""
        return self.for_each_predictor(self.reduction.to_printed[self.design.printed])

    @property
    def coefficient_keys(self) -> list[Key]:
        terms = self.design.names[self.design.printed]
        return [("coefficient", outcome, term) for outcome in self.design.outcomes for term in terms]

    @property
    def threshold_terms(self) -> list[str]:
        return self.family.threshold_terms if isinstance(self.family, Ordinal) else []

    def thresholds(self, parameters: Parameters) -> Floats:
        """(threshold, draw): the family's cuts, less the intercept."""
        assert isinstance(self.family, Ordinal)
        widths = [parameters.further[width.name] for width in self.family.parameters]
        cuts = self.family.cut_matrix @ np.reshape(widths, (len(widths), len(parameters)))
        return cuts - parameters.coefficients @ self.reduction.to_printed[0]

    @property
    def _printed_parameters(self) -> tuple[Parameter, ...]:
        """The widths of ordered categories show only in their thresholds."""
        return () if self.threshold_terms else self.family.parameters

    @property
    def auxiliary_keys(self) -> list[Key]:
        if self.design.visits:
            return [("auxiliary", "", term) for term in visit_terms.terms(self.design.visits)]
        terms = self.threshold_terms
        for parameter in self._printed_parameters:
            terms += self.submodels[parameter.name].terms if parameter.name in self.submodels else [parameter.name]
        if self.normal_errors:
            terms.append("sigma2")
        terms += autoregression.terms(self.design.ar) + groups.component_terms(self.design)
        return [("auxiliary", "", term) for term in terms]

    def auxiliary(self, parameters: Parameters) -> dict[str, Floats]:
        """The values of the `auxiliary_keys`, by term."""
        if (roots := parameters.visit_roots) is not None:
            covariance = parameters.further["sigma"][:, None, None] ** 2 * (roots @ roots.mT)
            return dict(zip(visit_terms.terms(self.design.visits), unstructured.printed(covariance).T, strict=True))
        found: dict[str, Floats] = {}
        if self.threshold_terms:
            found |= dict(zip(self.threshold_terms, self.thresholds(parameters), strict=True))
        for parameter in self._printed_parameters:
            values = parameters.further[parameter.name]
            if submodel := self.submodels.get(parameter.name):
                found |= dict(zip(submodel.terms, submodel.reduction.to_printed @ values.T, strict=True))
            else:
                found[parameter.name] = values
        if self.normal_errors:
            found["sigma2"] = found["sigma"] ** 2
        if parameters.partials is not None:
            weights = autoregression.coefficients(parameters.partials)
            found |= dict(zip(autoregression.terms(self.design.ar), weights.T, strict=True))
        return found | groups.components(self.design, parameters.factors)

    def parameters_from(self, coefficients: Floats, auxiliary: Mapping[str, float]) -> Parameters:
        """The inverse of `auxiliary`, for one estimate."""
        if self.design.visits:
            root = np.linalg.cholesky(unstructured.covariance_of(self.design.visits, auxiliary))
            sigma = np.linalg.norm(root[-1:], axis=1)
            return Parameters(coefficients[None], {"sigma": sigma}, visit_roots=root[None] / sigma)
        weights = np.array([auxiliary[term] for term in autoregression.terms(self.design.ar)])
        further = {name: np.array([value]) for name, value in auxiliary.items()}
        if self.threshold_terms:
            widths = np.diff([auxiliary[term] for term in self.threshold_terms])[:, None]
            further |= {parameter.name: width for parameter, width in zip(self.family.parameters, widths, strict=True)}
        for name, submodel in self.submodels.items():
            further[name] = np.linalg.solve(submodel.reduction.to_printed, [auxiliary[t] for t in submodel.terms])[None]
        return Parameters(
            coefficients[None],
            {parameter.name: further[parameter.name] for parameter in self.family.parameters},
            autoregression.partials(weights)[None] if self.design.ar else None,
            groups.factors_of(self.design, auxiliary),
        )

    # The distribution of the response

    def eta(self, parameters: Parameters, rows: Observations | NewRows) -> Floats:
        """(draw, linear predictor, row), without group effects."""
        x = rows.sparse_x if isinstance(rows, Observations) else sparse(rows.x)
        runs = parameters.coefficients.reshape(-1, rows.x.shape[1])
        flat = product(runs, rows.x.T) if x is None else runs @ x.T
        flat += rows.offset
        return flat.reshape(len(parameters), self.predictors, -1)

    def family_at(self, parameters: Parameters, rows: Observations | NewRows) -> Family:
        """With its parameters in place, to go with `eta`. An infinite one leaves the family that it tends to."""
        family, values = self.family, []
        for parameter in family.parameters:
            own = parameters.further[parameter.name]
            by_row = bounded_exp(self._log_parameter(parameter.name, own, rows)) if own.ndim == 2 else own[:, None]
            # One estimate's values also go with an eta that has no axis for draws.
            values.append(by_row if len(parameters) == 1 else by_row[:, None])
        if family.limit is not None and np.isinf(values[-1]).all():
            family, values = family.limit.family, values[:-1]
        return family.given(values)

    def _log_parameter(self, name: str, working: Floats, rows: Observations | NewRows) -> Floats:
        if isinstance(rows, Observations):
            return working @ Observations(self.submodels[name].design, rows.index).x.T
        ends = np.cumsum([len(submodel.terms) for submodel in self.submodels.values()])[:-1]
        return working @ dict(zip(self.submodels, np.split(rows.submodels, ends, axis=1), strict=True))[name].T

    def given_past(self, parameters: Parameters, rows: Observations) -> tuple[Family, Floats]:
        """Each row's distribution and linear predictors, given the rows before it but not its group's effects."""
        family = self.family_at(parameters, rows)
        eta = self.eta(parameters, rows)
        if not self.outline.correlated:
            return family, eta
        weights, spreads, kinds = dependence.conditionals(parameters, rows)
        for lag, earlier in enumerate(rows.lagged):
            eta += weights[:, None, kinds, lag] * (earlier.y - self.eta(parameters, earlier))
        sd = parameters.further["sigma"][:, None, None] * spreads[:, None, kinds]
        return family.given([sd[0] if len(parameters) == 1 else sd]), eta

    def simulate(self, parameters: Parameters, eta: Floats, rows: Observations, rng: np.random.Generator) -> Floats:
        """(draw, row): a new response, with new effects for every group. A series must have all its rows."""
        if self.outline.correlated:
            errors = dependence.simulate(parameters, rows, rng)
            return eta[:, 0] + parameters.further["sigma"][:, None] * errors
        for factor, (columns, codes) in zip(parameters.factors, rows.groups, strict=True):
            eta = eta + groups.simulate(factor, columns, codes, rng)[:, None]
        return self.family_at(parameters, rows).simulate(eta, rows.weights, rng)
