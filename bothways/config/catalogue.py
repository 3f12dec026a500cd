"""Every family and every method, each named once. The schema, the docs' tables and the report follow from here.

A run is planned from this file, so it imports nothing numerical. The arithmetic is in families/ and methods/.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

Trait = Literal[
    "normal errors",
    "events",
    "classes",
    "thresholds",
    "precision weights",
    "no group terms",
    "censored",
    "baseline hazard",
    "two parts",
    "absorbs effects",
]
"""
normal errors: the coefficients integrate out exactly, which gives least squares, REML and `ar`.
events: the response is an event, which `event` can name.
classes: there is a linear predictor for each class but one.
thresholds: the classes have an order, and thresholds between them are printed in place of the intercept.
censored: the response is Surv(), a time to an event that follow-up may have cut short.
baseline hazard: it is left free and takes in the intercept, so the fits use the partial likelihood.
precision weights: R's `weights=` has a meaning.
no group terms: there is no single linear predictor of independent rows for them to shift.
two parts: zeros have a part of their own, and either part may lack an estimate while the other has one.
absorbs effects: fixed effects after | can be projected out of each step of weighted least squares.
"""


@dataclass(frozen=True)
class FamilyRecord:
    links: tuple[str, ...]
    """The default first."""
    traits: tuple[Trait, ...]


# Each is the module of that name in families/.
FAMILIES = {
    "gaussian": FamilyRecord(("identity",), ("normal errors", "precision weights", "absorbs effects")),
    "binomial": FamilyRecord(("logit", "probit", "cloglog"), ("events", "precision weights", "absorbs effects")),
    "poisson": FamilyRecord(("log",), ("precision weights", "absorbs effects")),
    "negbinomial": FamilyRecord(("log",), ("precision weights",)),
    "gamma": FamilyRecord(("log",), ("precision weights",)),
    "multinomial": FamilyRecord(("logit",), ("classes", "precision weights", "no group terms")),
    "ordinal": FamilyRecord(("logit", "probit", "cloglog"), ("thresholds",)),
    "student": FamilyRecord(("identity",), ()),
    "beta": FamilyRecord(("logit",), ()),
    "zero_inflated_poisson": FamilyRecord(("log",), ("two parts",)),
    "zero_inflated_negbinomial": FamilyRecord(("log",), ("two parts",)),
    "hurdle_poisson": FamilyRecord(("log",), ("two parts",)),
    "hurdle_negbinomial": FamilyRecord(("log",), ("two parts",)),
    "cox": FamilyRecord(("log",), ("censored", "baseline hazard", "no group terms")),
    "weibull": FamilyRecord(("log",), ("censored",)),
}
DEFAULT_FAMILY = "gaussian"
Feature = Literal["absorbed effects", "instruments", "absorbed effects", "a survey design"]
"""What a method would silently ignore, unless its record says that it `handles` it."""


@dataclass(frozen=True)
class Outline:
    """All that decides which methods can fit a model."""

    family: str
    link: str
    groups: bool = False
    ar: bool = False
    submodels: bool = False
    unstructured: bool = False
    absorbed: bool = False
    """Whether fixed effects are absorbed: y ~ x | firm."""
    instrumented: bool = False
    survey: bool = False
    """Whether the rows are a sample with weights, strata or clusters, from whose design the errors must come."""

    def has(self, trait: Trait) -> bool:
        if self.submodels and trait in ("normal errors", "precision weights"):  # both need one sigma for all rows
            return False
        return trait in FAMILIES[self.family].traits

    @property
    def features(self) -> tuple[Feature, ...]:
        present: dict[Feature, bool] = {
            "absorbed effects": self.absorbed,
            "instruments": self.instrumented,
            "a survey design": self.survey,
        }
        return tuple(feature for feature, has in present.items() if has)

    @property
    def correlated(self) -> bool:
        """Whether the errors are correlated within a series."""
        return self.ar or self.unstructured

    @property
    def least_squares(self) -> bool:
        """Whether the errors are normal and independent."""
        return self.has("normal errors") and not self.groups and not self.correlated

    @property
    def linear(self) -> bool:
        """Whether the linear predictor is the mean itself, in the response's units."""
        return self.link == "identity"

    @property
    def name(self) -> str:
        """With its article, for messages."""
        if self.features:
            return f"a model with {' and '.join(self.features)}"
        if self.ar:
            return "an autoregressive model"
        if self.unstructured:
            return "a model with an unstructured covariance"
        if self.groups:
            return "a mixed model"
        if self.submodels:
            return "a model with `submodels`"
        link = "" if self.link == FAMILIES[self.family].links[0] else f" with the {self.link} link"
        article = "an" if self.family[0] in "aeiou" else "a"
        return f"{article} {self.family} model{link}"


Interval = Literal["confidence", "credible", ""]
"""Empty for a method that gives point estimates alone."""
ScaleMixture = Literal["Student t", "horseshoe"]


@dataclass(frozen=True)
class Method:
    """One way to fit some models. Records with the same name never accept the same model."""

    name: str
    module: str
    """In methods/. It has one function, fit(Request) -> Fit."""
    accepts: Callable[[Outline], bool]
    role: Literal["reference", "default", "further"]
    """The first two are fitted when `fits` is omitted. Priors and robust errors are measured against the reference."""
    interval: Interval
    options: tuple[str, ...]
    colour: str
    """From the palettes of Okabe and Ito and of Paul Tol, which readers with colour blindness can tell apart."""
    summary: str
    """For the list of fits and for the docs."""
    in_paper: str
    """Completes "estimated by ...". {key} cites a reference."""
    intervals_in_paper: str = ""
    departure: str = ""
    """What moves a fit with confidence intervals away from the likelihood's maximum, if anything does."""
    selects: bool = False
    """Whether it sets slopes to exactly zero."""
    mixtures: tuple[ScaleMixture, ...] = ()
    """The priors that it takes for the coefficients, beside the normal."""
    handles: tuple[Feature, ...] = ()
    resamples: bool = False
    """Whether its draws come from other weights on the data, and not from a likelihood and a prior."""

    @property
    def title(self) -> str:
        """Completes "the ... fit"."""
        return _TITLES[self.name]


def _least_squares(model: Outline) -> bool:
    return model.least_squares


def _instrumented(model: Outline) -> bool:
    return model.least_squares and model.instrumented


def _generalised(model: Outline) -> bool:
    return not model.has("normal errors") and not model.groups and not _partial(model)


def _partial(model: Outline) -> bool:
    return model.has("baseline hazard")


def _one_part(model: Outline) -> bool:
    return _generalised(model) and not model.has("two parts")


def _absorbing(model: Outline) -> bool:
    return _generalised(model) and model.absorbed and model.has("absorbs effects")


def _two_parts(model: Outline) -> bool:
    return _generalised(model) and model.has("two parts")


def _generalised_mixed(model: Outline) -> bool:
    return not model.has("normal errors") and model.groups


def _logistic(model: Outline) -> bool:
    return model.has("events") and model.link == "logit" and not model.groups


def _mixed(model: Outline) -> bool:
    return model.has("normal errors") and model.groups


def _autoregressive(model: Outline) -> bool:
    return model.ar


def _unstructured(model: Outline) -> bool:
    return model.unstructured


def _reweighable(model: Outline) -> bool:
    return not model.groups and not model.correlated


def _plain_reweighable(model: Outline) -> bool:
    return _reweighable(model) and not model.features


def _designed(model: Outline) -> bool:
    """Absorbed effects, instruments or a survey, where there is a frequentist fit to repeat."""
    able = (own for own in METHODS if own.role == "reference" and set(model.features) <= set(own.handles))
    return _reweighable(model) and bool(model.features) and any(own.accepts(model) for own in able)


_TITLES = {
    "bayes_bootstrap": "Bayesian bootstrap",
    "ols": "least-squares",
    "2sls": "two-stage least-squares",
    "noninformative": "noninformative Bayesian",
    "conjugate": "conjugate Bayesian",
    "gibbs": "Gibbs",
    "ridge": "ridge",
    "lasso": "lasso",
    "bayes_lasso": "Bayesian lasso",
    "mle": "maximum-likelihood",
    "bayes": "Bayesian",
    "firth": "Firth",
    "reml": "REML",
}
_SAMPLED = ("prior", "ess", "max_draws")
_MIXTURES: tuple[ScaleMixture, ...] = ("Student t", "horseshoe")
_SURVEY: tuple[Feature, ...] = ("a survey design",)
_ABSORBED: tuple[Feature, ...] = ("absorbed effects", *_SURVEY)
_PENALISED = ("penalty", "standardize")
_SATTERTHWAITE = "t intervals on approximate degrees of freedom {satterthwaite}"
_MCMC = ("#e69f00", "the posterior, by Markov chain Monte Carlo.", "Markov chain Monte Carlo")
_WALD = ("#332288", "maximum likelihood, with Wald intervals.", "maximum likelihood", "Wald intervals")
_BOOTSTRAP = (
    "#cc6677",
    "the frequentist estimate again under random (Dirichlet) weights on the rows or clusters.",
    "the Bayesian bootstrap {bayesian_bootstrap}",
)

# fmt: off
METHODS = (
    Method(
        "ols", "ols", _least_squares, "reference", "confidence", ("se",), "#222222",
        "least squares, with t intervals.", "ordinary least squares", "t intervals", handles=_ABSORBED,
    ),
    Method(
        "noninformative", "noninformative", _least_squares, "default", "credible", ("ess",), "#56b4e9",
        "the exact posterior under the standard noninformative prior.", "exact Bayesian inference",
    ),
    Method(
        "conjugate", "conjugate", _least_squares, "default", "credible", ("prior", "ess"), "#009e73",
        "the exact posterior under a conjugate prior, whose covariance scales with the error variance.",
        "exact Bayesian inference under a conjugate prior",
    ),
    Method(
        "gibbs", "gibbs", _least_squares, "default", "credible", _SAMPLED, "#d55e00",
        "Gibbs sampling, with independent priors on the coefficients and the error variance.", "Gibbs sampling",
        mixtures=_MIXTURES,
    ),
    Method(
        "ridge", "ridge", _least_squares, "further", "", _PENALISED, "#0072b2",
        "least squares with a penalty on the squared slopes.", "ridge regression {ridge}",
    ),
    Method(
        "lasso", "lasso", _least_squares, "further", "", _PENALISED, "#882255",
        "least squares with a penalty on the absolute slopes.", "the lasso {lasso}", selects=True,
    ),
    Method(
        "bayes_lasso", "bayes_lasso", _least_squares, "further", "credible", ("ess", "max_draws"), "#999933",
        "Gibbs sampling under the Laplace prior of Park and Casella, on centred columns of unit length.",
        "the Bayesian lasso {bayes_lasso}",
    ),
    Method(
        "2sls", "two_stage", _instrumented, "reference", "confidence", ("se",), "#222222",
        "two-stage least squares, with t intervals and Anderson-Rubin sets.", "two-stage least squares", "t intervals",
        handles=("instruments", "absorbed effects", "a survey design"),
    ),
    Method("mle", "glm_mle", _one_part, "reference", "confidence", ("se",), *_WALD, handles=_SURVEY),
    Method("mle", "absorbed_mle", _absorbing, "reference", "confidence", ("se",), *_WALD, handles=_ABSORBED),
    Method("mle", "two_part_mle", _two_parts, "reference", "confidence", ("se",), *_WALD, handles=_SURVEY),
    Method("bayes", "glm_bayes", _generalised, "default", "credible", _SAMPLED, *_MCMC, mixtures=_MIXTURES),
    Method(
        "mle", "cox_mle", _partial, "reference", "confidence", ("se",), "#332288",
        "maximum partial likelihood, with Wald intervals.", "maximum partial likelihood", "Wald intervals",
        handles=_SURVEY,
    ),
    Method(
        "bayes", "cox_bayes", _partial, "default", "credible", _SAMPLED, "#e69f00",
        "the posterior from the partial likelihood, by Markov chain Monte Carlo.",
        "Markov chain Monte Carlo on the partial likelihood", mixtures=_MIXTURES,
    ),
    Method(
        "firth", "firth", _logistic, "further", "confidence", (), "#117733",
        "Firth's penalised likelihood, with profile intervals and tests (Wald intervals for predictions).",
        "penalised likelihood {firth}", "profile-likelihood intervals", departure="Firth's penalty",
    ),
    Method(
        "reml", "reml", _mixed, "reference", "confidence", (), "#44aa99",
        "restricted maximum likelihood, with t intervals on Satterthwaite's degrees of freedom.",
        "restricted maximum likelihood", _SATTERTHWAITE,
    ),
    Method("bayes", "mixed_bayes", _mixed, "default", "credible", _SAMPLED, *_MCMC, mixtures=_MIXTURES),
    Method(
        "mle", "mixed_mle", _mixed, "further", "confidence", (), "#332288",
        "maximum likelihood, with t intervals on Satterthwaite's degrees of freedom.",
        "maximum likelihood", _SATTERTHWAITE,
    ),
    Method("mle", "glmm_mle", _generalised_mixed, "reference", "confidence", (), *_WALD),
    Method("bayes", "glmm_bayes", _generalised_mixed, "default", "credible", _SAMPLED, *_MCMC, mixtures=("Student t",)),
    Method(
        "reml", "unstructured_reml", _unstructured, "reference", "confidence", (), "#44aa99",
        "restricted maximum likelihood, with t intervals on Satterthwaite's degrees of freedom.",
        "restricted maximum likelihood", _SATTERTHWAITE,
    ),
    Method(
        "bayes", "unstructured_bayes", _unstructured, "default", "credible", _SAMPLED, *_MCMC, mixtures=("Student t",)
    ),
    Method("mle", "ar_mle", _autoregressive, "reference", "confidence", (), *_WALD),
    Method("bayes", "ar_bayes", _autoregressive, "default", "credible", _SAMPLED, *_MCMC, mixtures=_MIXTURES),
    Method(
        "reml", "ar_reml", _autoregressive, "further", "confidence", (), "#44aa99",
        "restricted maximum likelihood, with t intervals on the residual degrees of freedom.",
        "restricted maximum likelihood", "t intervals",
    ),
    Method(
        "bayes_bootstrap", "bayes_bootstrap", _plain_reweighable, "further", "credible", ("se", "ess"), *_BOOTSTRAP,
        resamples=True,
    ),
    Method(
        "bayes_bootstrap", "bayes_bootstrap", _designed, "default", "credible", ("se", "ess"), *_BOOTSTRAP,
        handles=get_args(Feature), resamples=True,
    ),
)
# fmt: on

DEFAULT_ESS = 4000
OPTION_DEFAULTS = {"prior": "auto", "ess": DEFAULT_ESS, "se": "classical", "penalty": "cv", "standardize": True}


def methods_for(model: Outline) -> dict[str, Method]:
    able = (method for method in METHODS if set(model.features) <= set(method.handles))
    return {method.name: method for method in able if method.accepts(model)}


def reference_method(model: Outline) -> Method:
    (found,) = (method for method in methods_for(model).values() if method.role == "reference")
    return found
