"""What the config says of one fit: its options, and numbers printed elsewhere to check it against."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from bothways.config.catalogue import METHODS, OPTION_DEFAULTS, Method, Outline, ScaleMixture, methods_for
from bothways.config.fields import NonNegative, Positive, Section, Text, Whole, expecting
from bothways.config.survey import SURVEY
from bothways.errors import listing, quoted, suggestion


class Horseshoe(Section):
    """The regularised horseshoe prior on the slopes."""

    expected: Positive | None = None
    """How many slopes you expect to matter. Default: half of them, and at most 5."""


class Prior(Section):
    """The priors of the coefficients as printed, of the precision and of group sds. What is omitted is automatic."""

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
    df: Annotated[
        Positive | list[Positive] | dict[Text, Positive] | None,
        expecting("positive numbers: one, a list or a mapping by term"),
    ] = None
    """Makes the prior Student's t with these degrees of freedom, and `sd` its scale."""
    horseshoe: Horseshoe | None = None
    """`{expected: 5}` or `{}`, in place of `mean` and `sd`."""
    group_sd: Positive | None = None
    """The mean of the exponential prior on each group sd."""
    a: NonNegative | None = None
    """The precision 1/sigma^2 is Gamma(shape a/2, rate b/2)."""
    b: NonNegative | None = None
    """See `a`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.variance is not None and self.sd is not None:
            raise ValueError("give `variance` or `sd`, not both.")
        if self.horseshoe and any(value is not None for value in (self.mean, self.variance, self.sd, self.df)):
            raise ValueError(
                "`horseshoe` sets the prior of every coefficient. Remove `mean`, `sd`, `variance` and `df`."
            )
        if self.df is not None and self.sd is None:
            raise ValueError("`df` needs `sd` beside it, which is the scale of Student's t and not its variance.")
        if self.mean is not None and self.variance is None and self.sd is None:
            raise ValueError("`mean` needs `variance` or `sd` beside it.")
        if (self.a is None) != (self.b is None):
            raise ValueError("give both `a` and `b`, or neither.")
        return self

    @property
    def mixture(self) -> ScaleMixture | None:
        """The coefficients' prior, if it is not normal."""
        if self.horseshoe:
            return "horseshoe"
        return None if self.df is None else "Student t"


PriorChoice = Annotated[
    Annotated[Literal["auto", "flat", "horseshoe"], Tag("<word>")] | Annotated[Prior, Tag("<mapping>")],
    Discriminator(lambda given: "<mapping>" if isinstance(given, dict | Prior) else "<word>"),
]


class Cluster(Section):
    cluster: Text | list[Text]
    """The column whose values mark rows that are not independent, or a list of two such."""
    intervals: Literal["adjusted", "conventional"] = "adjusted"
    """`conventional` always uses t on one less than the clusters, however few of them carry an estimate."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.cluster,) if isinstance(self.cluster, str) else tuple(self.cluster)

    @model_validator(mode="after")
    def _one_or_two(self) -> Self:
        if len(self.columns) not in (1, 2) or len(set(self.columns)) < len(self.columns):
            raise ValueError("errors are clustered by one column, or by two different ones.")
        return self


HETEROSKEDASTIC = ("hc1", "hc2", "hc3")


class FitOptions(Section):
    """One fit of an analysis."""

    method: Text = ""
    """Defaults to the fit's label."""
    prior: PriorChoice | None = None
    """`auto`, `flat`, `horseshoe`, or a mapping."""
    ess: Annotated[Whole, Field(ge=100)] | None = None
    """The bulk effective sample size to reach. The tail's target is half of it."""
    max_draws: Annotated[Whole, Field(ge=1000)] | None = None
    """The number of draws at which a sampler gives up."""
    penalty: Annotated[Positive | Literal["cv"] | None, expecting("a positive number, or cv")] = None
    """A positive number that multiplies the penalty term, or `cv` to choose it by cross-validation."""
    standardize: bool | None = None
    """Whether the penalty applies to columns scaled to unit variance."""
    se: Annotated[
        Literal["survey", "classical", "hc1", "hc2", "hc3"] | Cluster | None,
        expecting("classical, hc1, hc2, hc3, {cluster: COLUMN} or, with two different columns, {cluster: [A, B]}"),
    ] = None
    """The standard errors: `classical`, `hc1`, `hc2`, `hc3`, `{cluster: COLUMN}` or `{cluster: [A, B]}`."""


def resolved(label: str, options: FitOptions, model: Outline, absorbed: Sequence[str] = ()) -> FitOptions:
    """The options with every default written out, once the method is known to honour them.

    `absorbed` names the sets of fixed effects. Errors cluster on the first.
    """
    name = options.method or label
    choices = methods_for(model)
    fit = f"fit {quoted(label)}"
    if name not in choices and model.survey and name in methods_for(replace(model, survey=False)):
        raise ValueError(
            f"{fit}: {name} is not available with {SURVEY}, as it would ignore how the sample was drawn. "
            f"The methods that follow the design are {listing(choices)}."
        )
    if name not in choices and any(method.name == name and method.resamples for method in METHODS):
        raise ValueError(
            f"{fit}: {name} is not available for {model.name}. Use `bayes`; or leave the dependence out of the model "
            f"and weight whole groups or series, with `{name}: {{se: {{cluster: COLUMN}}}}`."
        )
    if name not in choices:
        raise ValueError(
            f"{fit}: {model.name} has no method {quoted(name)}. "
            f"{suggestion(name, choices)} A fit with a label of your own needs `method`."
        )
    honoured = choices[name].options
    implied = {"se"} if options.se == "classical" and choices[name].interval == "confidence" else set()
    if refused := sorted(options.model_fields_set - {"method", *honoured, *implied}):
        takes = listing(f"`{option}`" for option in honoured) or "no options"
        raise ValueError(f"{fit}: in {model.name}, {name} cannot honour `{refused[0]}`. It takes {takes}.")
    if model.survey and options.se not in (None, "survey"):
        raise ValueError(
            f"{fit}: with {SURVEY}, the standard errors follow the design. Remove `se`, and name any clusters in "
            "`survey: {cluster: COLUMN}`."
        )
    if options.se == "survey" and not model.survey:
        raise ValueError(f"{fit}: `se: survey` needs {SURVEY}.")
    if stated := stated_prior(options.prior):
        _check_prior(fit, stated, choices[name], model)
    if options.se in ("hc2", "hc3") and model.has("classes"):
        raise ValueError(f"{fit}: `se: {options.se}` is not defined for {model.name}. `hc1` and clustered errors are.")
    if options.se in ("hc2", "hc3") and model.absorbed:
        raise ValueError(
            f"{fit}: `se: {options.se}` needs each row's leverage, which absorbed effects hide. "
            "Use `hc1` or clustered errors, or write the effects as ordinary terms."
        )
    defaults: dict[str, Any] = {key: OPTION_DEFAULTS.get(key) for key in honoured if getattr(options, key) is None}
    if absorbed and "se" in defaults:
        defaults["se"] = Cluster(cluster=absorbed[0])
    if choices[name].resamples and options.se == "classical":
        raise ValueError(f"{fit}: {name} has no classical errors. Remove `se`, or write `hc1` to weight single rows.")
    if choices[name].resamples and defaults.get("se") == "classical":
        defaults["se"] = "hc1"  # which assumes the same as weights on rows
    if model.survey and "se" in honoured:
        defaults["se"] = "survey"
    if implied and "se" not in honoured:  # it changes nothing, so it must not make two configs differ
        defaults["se"] = None
    return options.model_copy(update={"method": name, **defaults})


def stated_prior(choice: PriorChoice | None) -> Prior | None:
    if choice == "horseshoe":
        return Prior(horseshoe=Horseshoe())
    return choice if isinstance(choice, Prior) else None


def _check_prior(fit: str, prior: Prior, method: Method, model: Outline) -> None:
    if prior.a is not None and not model.has("normal errors"):
        raise ValueError(f"{fit}: {model.name} has no sigma for a gamma prior. Remove `a` and `b`.")
    if prior.group_sd is not None and not model.groups:
        raise ValueError(f"{fit}: `group_sd` is for group terms such as (1 | g), and the formula has none. Remove it.")
    if prior.mixture and prior.mixture not in method.mixtures:
        able = [other.name for other in methods_for(model).values() if prior.mixture in other.mixtures]
        remedy = f"Use `method: {able[0]}`." if able else "State a normal prior with `sd`, or use `prior: auto`."
        family = f" with `family: {model.family}`" if model.groups else ""
        raise ValueError(f"{fit}: in {model.name}{family}, {method.name} cannot take a {prior.mixture} prior. {remedy}")


def _printed_number(text: str) -> str:
    """It stays text, since the digits shown say how it was rounded."""
    text = text.replace("−", "-").strip()
    try:
        if abs(Decimal(text).adjusted()) < 300 and Decimal(text).is_finite():
            return text
    except InvalidOperation:
        pass
    raise ValueError(f"expected a number as printed, not {quoted(text)}.")


Printed = Annotated[Text, AfterValidator(_printed_number)]


class PublishedTerm(Section):
    """Type each number with the digits that were printed, trailing zeros included."""

    estimate: Printed | None = None
    sd: Printed | None = None
    lower: Printed | None = None
    upper: Printed | None = None


class PublishedTable(Section):
    source: Text = ""
    """Where the numbers were printed."""
    draws: Annotated[Whole, Field(ge=10)] | None = None
    """The effective number of draws behind them, if they were sampled."""
    terms: dict[Text, PublishedTerm] = Field(min_length=1)
