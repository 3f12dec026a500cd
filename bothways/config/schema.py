"""The keys of config.yaml. Their docstrings become the JSON Schema that editors show."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from bothways import limits
from bothways.config.catalogue import MODELS
from bothways.config.fields import Section, Text, Whole, expecting
from bothways.config.options import Cluster, FitOptions, Prior, resolved
from bothways.config.published import PublishedTable
from bothways.config.reading import Reading
from bothways.errors import InputError, quoted, suggestion
from bothways.formula.terms import has_group_terms, has_lags, parse_formula

__all__ = ["FILE_ORDER", "Analysis", "Config", "FitOptions", "Prior", "Reading", "Weights"]

FILE_ORDER = ".row"
"""The `order_by` that takes the rows as they come."""
_LINKS = {"binomial": ("logit", "probit", "cloglog")} | dict.fromkeys(("poisson", "negbinomial", "gamma"), ("log",))


class Weights(Section):
    """A column of row weights."""

    column: Text
    kind: Literal["frequency", "precision"]
    """`frequency`: each row stands for that many. `precision`: R's `weights=`."""


class Analysis(Reading):
    """One data file and formula, fitted in several ways."""

    description: Text = ""
    """Your own words, for the report."""
    formula: Text
    """An R formula, such as `dist ~ speed`."""
    family: Literal["gaussian", "binomial", "poisson", "multinomial", "negbinomial", "gamma"] = "gaussian"
    link: Literal["logit", "probit", "cloglog", "log"] | None = None
    """Binomial: `logit` (default), `probit` or `cloglog`. The count and gamma families use `log`."""
    event: Text | None = None
    """The label that counts as a binomial success."""
    reference: dict[Text, Text] = Field(default={})
    """The baseline level of each factor named."""
    levels: dict[Text, list[Text]] = Field(default={})
    """All levels, in order, of each factor named."""
    subset: Text | None = None
    """The rows to keep, such as `age >= 18 & arm != "pilot"`."""
    weights: Weights | None = None
    predict: Annotated[
        Text | list[dict[Text, Text]] | None, expecting("a list of rows, such as [{x: 1}], or a file's path")
    ] = None
    """Rows to predict for, or the path of a data file that holds them."""
    order_by: Text | None = None
    """The column of times, or `.row` for the file's own order. `lag` and `ar` need it."""
    series_by: Text | None = None
    """The column that names each row's unit, where the file holds several series."""
    ar: Annotated[Whole, Field(ge=1, le=limits.AUTOREGRESSIVE_ORDER)] | None = None
    """The order of autoregressive errors."""
    group_effects: bool = False
    """Whether to list each group's own effects, under the group's name."""
    contrasts: dict[Text, Annotated[dict[Text, float], Field(min_length=1)]] = Field(default={}, max_length=1000)
    """Name: {term: weight}. Every fit estimates each linear combination."""
    fits: dict[Text, FitOptions] = Field(default={}, max_length=limits.FITS)
    """Label: options."""
    published: dict[Text, PublishedTable] = Field(default={})
    """Fit: numbers printed elsewhere, to be checked against it."""
    simulate: Annotated[Whole, Field(ge=limits.FEWEST_SIMULATIONS, le=limits.SIMULATIONS)] | None = None
    """How many data sets to draw from the fitted model, to measure each method's bias and coverage."""

    @property
    def kind(self) -> str:
        """The entry of MODELS that applies."""
        return "mixed" if has_group_terms(self.formula) else "autoregressive" if self.ar else self.family

    @property
    def cluster_columns(self) -> list[str]:
        return list(dict.fromkeys(fit.se.cluster for fit in self.fits.values() if isinstance(fit.se, Cluster)))

    @property
    def time_column(self) -> str | None:
        return None if self.order_by == FILE_ORDER else self.order_by

    @property
    def time_columns(self) -> list[str]:
        """The columns that place a row in time."""
        return [name for name in (self.time_column, self.series_by) if name is not None]

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        try:
            kind = self.kind
            lagged = has_lags(self.formula)
        except InputError as error:
            raise ValueError(f"formula: {error}") from None
        self._check_model(kind)
        self._check_order(lagged)
        given = self.fits or {method: FitOptions() for method in MODELS[kind].default}
        object.__setattr__(self, "fits", {label: resolved(label, options, kind) for label, options in given.items()})
        if self.link not in (None, "logit") and any(fit.method == "firth" for fit in self.fits.values()):
            raise ValueError("firth needs `link: logit`.")
        for label in self.published.keys() - self.fits:
            raise ValueError(f"`published` names {quoted(label)}, which is not a fit. {suggestion(label, self.fits)}")
        if self.simulate:
            self._check_simulation()
        return self

    def _check_simulation(self) -> None:
        response, *right = parse_formula(self.formula).children
        lagged = (node for side in right for node in side.walk() if node.kind == "name" and node.lag)
        if column := next((node.head for node in lagged if node.head in response.columns), None):
            raise ValueError(
                f"`simulate` holds the predictors fixed, so none can be a lag of the response, {quoted(column)}. "
                "Remove `simulate`."
            )
        if self.weights and self.weights.kind == "precision" and self.family not in ("gaussian", "binomial"):
            raise ValueError(
                f"`simulate` has no distribution to draw from for `family: {self.family}` with precision weights. "
                "Remove `simulate`."
            )
        if all(fit.method in ("ridge", "lasso") for fit in self.fits.values()):
            raise ValueError("`simulate` needs a fit with intervals to draw from. Add one, such as `ols`.")

    def _check_model(self, kind: str) -> None:
        if self.event is not None and self.family != "binomial":
            raise ValueError("`event` applies only to `family: binomial`.")
        if self.link is not None and self.link not in _LINKS.get(self.family, ()):
            raise ValueError(f"`link: {self.link}` does not apply to `family: {self.family}`.")
        if kind == "mixed" and (self.family != "gaussian" or self.ar):
            other = "`ar`" if self.ar else f"`family: {self.family}`"
            raise ValueError(
                f"group terms such as (1 | g) are not available with {other}, and no other key gives the same model. "
                f"In R, {'nlme::lme' if self.ar else 'a package for generalised mixed models'} fits it."
            )
        if self.ar and (self.family != "gaussian" or self.weights):
            raise ValueError("`ar` needs `family: gaussian`, without `weights`.")

    def _check_order(self, lagged: bool) -> None:
        if self.ar and self.series_by is not None:
            raise ValueError("`ar` with `series_by` is not available: autoregressive errors need a single series.")
        if self.order_by is None and (lagged or self.ar or self.series_by is not None):
            user = "lag()" if lagged else "`ar`" if self.ar else "`series_by`"
            raise ValueError(
                f"{user} needs `order_by`: the column of times, or `order_by: {FILE_ORDER}` if each row is one period "
                "and the oldest comes first. If the file holds several units, name their column in `series_by`."
            )
        if self.series_by is not None and self.series_by == self.order_by:
            raise ValueError("`series_by` names the units and `order_by` the times, so they must be different columns.")


class Config(Section):
    """A bothways report."""

    title: Text = "Regression, both ways"
    seed: Annotated[Whole, Field(ge=0)] = 1
    """Each fit's random numbers derive from this and the fit's name."""
    level: float = Field(default=0.95, gt=0, lt=1)
    """The coverage of every interval."""
    analyses: dict[Text, Analysis] = Field(min_length=1, max_length=limits.ANALYSES)
    """Name: analysis."""
