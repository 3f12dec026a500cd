"""The keys of config.yaml. Their docstrings become the JSON Schema that editors show."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from bothways import limits
from bothways.config.catalogue import MODELS, OPTION_DEFAULTS, OPTIONS
from bothways.config.fields import NonNegative, Positive, Section, Text, Whole, expecting
from bothways.errors import listing, quoted, suggestion

MISSING_MARKERS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", ".")


class Prior(Section):
    """A normal prior on the coefficients as printed, and a gamma prior on the precision."""

    mean: Annotated[
        float | list[float] | dict[Text, float] | None, expecting("a number, a list or a mapping by term")
    ] = None
    """One number, a list in coefficient order, or a mapping by term. Default 0."""
    variance: Annotated[
        Positive | list[Positive] | list[list[float]] | dict[Text, Positive] | None,
        expecting("positive numbers: one, a list, a matrix or a mapping by term"),
    ] = None
    """As `mean`, or a covariance matrix. For `conjugate` it is in units of sigma^2."""
    sd: Annotated[
        Positive | list[Positive] | dict[Text, Positive] | None,
        expecting("positive numbers: one, a list or a mapping by term"),
    ] = None
    """The square root of `variance`; give one of the two."""
    a: NonNegative | None = None
    """The precision 1/sigma^2 is Gamma(shape a/2, rate b/2)."""
    b: NonNegative | None = None
    """See `a`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.variance is not None and self.sd is not None:
            raise ValueError("give `variance` or `sd`, not both.")
        if self.mean is not None and self.variance is None and self.sd is None:
            raise ValueError("`mean` needs `variance` or `sd` beside it.")
        if (self.a is None) != (self.b is None):
            raise ValueError("give both `a` and `b`, or neither.")
        return self


PriorChoice = Annotated[
    Annotated[Literal["auto", "flat"], Tag("<word>")] | Annotated[Prior, Tag("<mapping>")],
    Discriminator(lambda given: "<mapping>" if isinstance(given, dict | Prior) else "<word>"),
]


class FitOptions(Section):
    """One fit of an analysis."""

    method: Text = ""
    """Defaults to the fit's label."""
    prior: PriorChoice | None = None
    """`auto` (default), `flat`, or a mapping."""
    ess: Annotated[Whole, Field(ge=100)] | None = None
    """The bulk effective sample size to reach (default 4000). The tail's target is half of it."""
    max_draws: Annotated[Whole, Field(ge=1000)] | None = None
    """The number of draws at which a sampler gives up."""


class Weights(Section):
    """A column of row weights."""

    column: Text
    kind: Literal["frequency", "precision"]
    """`frequency`: each row stands for that many. `precision`: R's `weights=`."""


class Reading(Section):
    """How to read a data file."""

    data: Text
    """A CSV, TSV, Excel, Parquet or Stata file, relative to the config file."""
    sheet: Text | None = None
    """The name of the Excel sheet."""
    encoding: Text | None = None
    """Needed for text that is not UTF-8, UTF-16 or Windows-1252."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where the file is ambiguous."""
    date_format: Text | None = None
    """Such as %d/%m/%Y. Needed only where the file is ambiguous."""
    missing: Annotated[list[Text], expecting('a list of markers, such as [NA, "?", "null"]')] = Field(
        default=list(MISSING_MARKERS)
    )
    """Cells that mean a missing value, beside the empty cell."""


class Model(Reading):
    """Everything that decides an analysis's rows and design."""

    formula: Text
    """An R formula, such as `dist ~ speed`."""
    family: Literal["gaussian", "binomial", "poisson", "multinomial"] = "gaussian"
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

    @model_validator(mode="after")
    def _event_is_binomial(self) -> Self:
        if self.event is not None and self.family != "binomial":
            raise ValueError("`event` applies only to `family: binomial`.")
        return self


class Analysis(Model):
    """One data file and formula, fitted in several ways."""

    description: Text = ""
    """Your own words, for the report."""
    fits: dict[Text, FitOptions] = Field(default={}, max_length=limits.FITS)
    """Label: options."""

    @model_validator(mode="after")
    def _resolve_fits(self) -> Self:
        methods = MODELS[self.family]
        given = self.fits or {method: FitOptions() for method in methods.default}
        choices = methods.default + methods.further
        fits = {label: _resolved(label, options, choices, self.family) for label, options in given.items()}
        object.__setattr__(self, "fits", fits)
        return self


def _resolved(label: str, options: FitOptions, choices: tuple[str, ...], model: str) -> FitOptions:
    """The options with every default written out, once the method is known to honour them."""
    method = options.method or label
    if method not in choices:
        raise ValueError(
            f"fit {quoted(label)}: a {model} model has no method {quoted(method)}. "
            f"{suggestion(method, choices)} A fit with a label of your own needs `method`."
        )
    for key in sorted(options.model_fields_set - {"method", *OPTIONS[method]}):
        honoured = listing(f"`{option}`" for option in OPTIONS[method]) or "no options"
        raise ValueError(f"fit {quoted(label)}: {method} cannot honour `{key}`. It takes {honoured}.")
    if isinstance(options.prior, Prior) and options.prior.a is not None and model != "gaussian":
        raise ValueError(f"fit {quoted(label)}: a {model} model has no sigma. Remove `a` and `b`.")
    defaults: dict[str, Any] = {
        key: value for key, value in OPTION_DEFAULTS.items() if key in OPTIONS[method] and getattr(options, key) is None
    }
    return options.model_copy(update={"method": method, **defaults})


class Config(Section):
    """A bothways report."""

    title: Text = "Regression, both ways"
    seed: Annotated[Whole, Field(ge=0)] = 1
    """Each fit's random numbers derive from this and the fit's name."""
    level: float = Field(default=0.95, gt=0, lt=1)
    """The coverage of every interval."""
    analyses: dict[Text, Analysis] = Field(min_length=1, max_length=limits.ANALYSES)
    """Name: analysis."""
