"""What a family must provide.

Shapes: for n rows and m linear predictors of the mean, eta is (..., m, n). m is 1 unless the response has classes.
`y` is the response's columns (c, n), from `encode`. `response` is (..., n), as the design stores it.
`weights` are each observation's own: its binomial trials, or its precision.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bothways.arrays import Floats
from bothways.families.links import LOG, LOGIT, Link
from bothways.families.support import Amounts, Support

SYMBOLS = {"sigma": "σ", "sigma2": "σ²", "theta": "θ", "lambda": "λ", "nu": "ν", "phi": "φ"}
"""How text prints the auxiliary terms that are named for a letter."""
FURTHER_TERM = "a further predictor or interaction in `formula`"


@dataclass(frozen=True)
class Parameter:
    """A parameter beside the mean, with a linear predictor of its own.

    The family is given exp of that predictor: under the log link the parameter, and under the logit link its odds,
    which keep their digits where a probability would round to 1.
    """

    name: str
    symbol: str
    """In Typst."""
    prior: tuple[float, float]
    """The mean and sd of its linear predictor."""
    has_units: bool = False
    """If it is in the response's units, the prior is that of its ratio to the residual sd."""
    link: Link = LOG
    """LOG or LOGIT."""
    meaning: str = ""
    """What a probability is of."""

    @property
    def always_has_formula(self) -> bool:
        """Odds would be misread as a probability, so they are printed as the intercept of a formula."""
        return self.link is LOGIT

    @property
    def predicted(self) -> str:
        """Completes "the ..." for what its formula gives."""
        return self.on_link_scale if self.meaning else f"logarithm of {self.name}"

    @property
    def on_link_scale(self) -> str:
        """As "log θ", or "log odds of a zero"."""
        if self.meaning:
            return f"{self.link.scale} of {self.meaning}"
        return f"{self.link.scale} {SYMBOLS.get(self.name, self.name)}"


class Limit(NamedTuple):
    """What a family becomes as its last parameter grows without bound."""

    family: "Family"
    note: str


class Family(ABC):
    title: ClassVar[str]
    """Completes "a ... regression"."""
    link: ClassVar[Link]
    support: ClassVar[Support]
    parameters: tuple[Parameter, ...]
    ratio: ClassVar[str]
    """What exp of a coefficient is a ratio of; empty if it is none."""
    limit: ClassVar[Limit | None]
    remedy: ClassVar[str]
    """Completes "Try ..." where a check finds that the response has another shape. `Code` may name the {response}."""
    mean_uses_parameters: ClassVar[bool] = False
    """Whether `mean` and `mean_slopes` need the `values`, as where some counts are structural zeros."""
    latent_variance: ClassVar[float | None] = None
    """Where the response is a continuous one cut at thresholds: the variance of that one's errors."""

    def __init__(self, *values: Any) -> None:
        self.values = values
        """Of the `parameters`. Each broadcasts against eta."""

    def given(self, values: Iterable[Any]) -> Self:
        return type(self)(*values)

    def over(self, classes: tuple[str, ...]) -> Self:
        """For a response with these classes, on which the `parameters` may depend."""
        return self

    @property
    def multiplied(self) -> str:
        """What such a ratio multiplies."""
        return f"the {self.ratio}"

    @abstractmethod
    def equations(self, linear: str, weighted: bool) -> tuple[str, ...]:
        """The model in Typst, given that of the linear predictor, and whether observations have `weights`."""

    # The likelihood

    def encode(self, response: Floats, predictors: int) -> Floats:
        return response[None]

    @abstractmethod
    def log_density(self, y: Floats, eta: Floats) -> Floats:
        """(..., n), for one unit of weight and without `constant`."""

    @abstractmethod
    def constant(self, y: Floats, weights: Floats) -> Floats:
        """(n,): the terms of the log density in which no parameter appears."""

    def log_probability(self, y: Floats, eta: Floats, weights: Floats) -> Floats:
        """(..., n): of each whole observation, with every constant."""
        return (self.log_density(y, eta) + self.constant(y, weights)) * weights

    def total(self, y: Floats, eta: Floats, weights: Floats | None) -> Floats:
        """The weighted sum of `log_density` over rows. It may overwrite eta. No weights means all are 1."""
        values = self.log_density(y, eta)
        return values.sum(axis=-1) if weights is None else values @ weights

    @abstractmethod
    def score(self, y: Floats, eta: Floats) -> Floats:
        """(..., m, n): the derivative of `log_density` in eta."""

    @abstractmethod
    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        """Each (..., 1, n): its derivatives in the logarithms of the `parameters`."""

    def scores(self, y: Floats, eta: Floats) -> tuple[Floats, Sequence[Floats]]:
        """`score` and `parameter_scores`, which may share their work."""
        return self.score(y, eta), self.parameter_scores(y, eta)

    @abstractmethod
    def curvature(self, y: Floats, eta: Floats) -> Floats:
        """(m, m, n): its negative second derivative in eta, the observed information."""

    @abstractmethod
    def information(self, eta: Floats) -> Floats:
        """(m, m, n): the expectation of `curvature`."""

    # Finding the maximum

    @abstractmethod
    def start(self, y: Floats) -> Floats:
        """A finite linear predictor near the data."""

    @abstractmethod
    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        """For each of the `parameters`: a value as good as zero, a start, and a value as good as infinite."""

    def recession(self, y: Floats, eta: Floats) -> tuple[Floats, Floats]:
        """Directions (d, m, n) of eta along which a row's likelihood rises for ever, and the room (d, n) left to rise.

        Infinite room marks a direction that lowers the likelihood both ways, as every one does for an amount.
        """
        if not isinstance(self.support, Amounts):
            raise NotImplementedError("a discrete family must say when its data are separated")
        return np.ones_like(eta)[None], np.full_like(eta, np.inf)

    # The response

    def mean(self, eta: Floats) -> Floats:
        """(..., outcomes, n). A response with classes has an outcome for each, and any other has one."""
        return self.link.inverse(eta)

    def mean_slopes(self, eta: Floats) -> Floats:
        """(..., outcomes, m, n): the derivative of `mean`."""
        return self.link.slope(eta)[..., None, :]

    def outcomes(self, response: Floats, count: int) -> Floats:
        """(..., outcomes, n): what `mean` is the mean of."""
        return response[..., None, :]

    def by_outcome(self, eta: Floats) -> tuple["Family", Floats, Floats]:
        """The family of one outcome alone, its linear predictors (outcomes, n), and their derivative in eta."""
        return self, eta, np.ones_like(eta)[None]

    @abstractmethod
    def simulate(self, eta: Floats, weights: Floats, rng: np.random.Generator) -> Floats:
        """(..., n): a new response."""

    @abstractmethod
    def cdf(self, response: Floats, eta: Floats, weights: Floats) -> Floats:
        """(..., n): the probability of a response no greater than this."""


class ExponentialFamily(Family):
    """The families of R's `glm`, whose conventions `mle` then follows: expected information, and a deviance."""

    dispersion_from_residuals: ClassVar[bool]
    """Whether errors are scaled by Pearson's statistic. The one parameter is then the dispersion's reciprocal."""

    @abstractmethod
    def variance(self, eta: Floats) -> Floats:
        """(..., outcomes, n), for one unit of weight."""

    @abstractmethod
    def saturated(self, y: Floats) -> Floats:
        """(n,): the greatest value of `log_density`."""

    @abstractmethod
    def in_statsmodels(self, families: Any) -> Any:
        """The same family from statsmodels' module of them, or None if it has none."""


class CountFamily(ExponentialFamily):
    """It can be zero-inflated, or put behind a hurdle."""

    @abstractmethod
    def log_zero(self, eta: Floats) -> Floats:
        """(..., 1, n): the log probability of a zero."""

    @abstractmethod
    def simulate_positive(self, eta: Floats, rng: np.random.Generator) -> Floats:
        """(..., n): a new count, given that it is not zero."""


class JointFamily(Family):
    """It has closed forms for what is slow row by row, as long as no parameter has a formula."""

    @abstractmethod
    def summed_scores(self, y: Floats, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """`scores` at eta (point, 1, n), which it may overwrite. The parameters' are summed: (point, parameter)."""

    @abstractmethod
    def joint_information(self, y: Floats, eta: Floats, z: Floats, weights: Floats) -> Floats:
        """The observed information of the coefficients of z and the logarithms of the parameters."""


class SmoothFamily(Family):
    """With any parameters held, a tall model has a cubic approximation with a known error."""

    @abstractmethod
    def third_derivative(self, y: Floats, eta: Floats) -> Floats:
        """(m, m, m, n): the derivative of `curvature`."""

    @abstractmethod
    def envelope(self, y: Floats, eta: Floats) -> Floats:
        """(m, m, n): E such that |f''''| <= r^2 e^r step' E step along any step, whose range is r.

        Under a canonical link the information will do (Bach, 2010).
        """


class OneParameterFamily(ExponentialFamily, SmoothFamily):
    """The mean fixes the whole distribution."""

    parameters = ()
    limit = None
    dispersion_from_residuals = False
    overdispersion_remedy: ClassVar[str]
    """The config that allows for more variance."""

    def parameter_scores(self, y: Floats, eta: Floats) -> Sequence[Floats]:
        return ()

    def search_ranges(self, y: Floats, eta: Floats) -> Sequence[tuple[float, float, float]]:
        return ()

    @abstractmethod
    def variance_slope(self, mean: Floats) -> Floats:
        """The derivative of the variance in the mean."""
