"""The keys of config.yaml. Their docstrings become the JSON Schema that editors show."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import GenerateJsonSchema, SkipJsonSchema

from bothways import limits
from bothways.config.absorbed import check_absorbed
from bothways.config.catalogue import DEFAULT_FAMILY, FAMILIES, METHODS, OPTION_DEFAULTS, Method, Outline, methods_for
from bothways.config.fields import Section, Text, Whole, expecting
from bothways.config.imputation import ImputationChoice
from bothways.config.instruments import check_instruments, instrumented_columns
from bothways.config.options import Cluster, FitOptions, Prior, PublishedTable, resolved
from bothways.config.reading import Reading
from bothways.config.survey import Survey, check_survey, implied_survey
from bothways.config.survival import check_survival
from bothways.errors import InputError, quoted, suggestion
from bothways.formula.hypotheses import parse_hypothesis
from bothways.formula.parts import absorbed_sets, set_name
from bothways.formula.syntax import Node, parse
from bothways.formula.terms import formula_parts, has_group_terms, has_lags, parse_formula

__all__ = ["FILE_ORDER", "Analysis", "Config", "FitOptions", "Prior", "Reading", "Weights", "json_schema"]

FILE_ORDER = ".row"
"""The `order_by` that takes the rows as they come."""
if TYPE_CHECKING:
    FamilyName = str
    LinkName = str
else:
    FamilyName = Literal[*FAMILIES]
    LinkName = Literal[*dict.fromkeys(link for family in FAMILIES.values() for link in family.links)]


Parentheses = Literal["interval", "se"]
WORDING = ("title", "description", "observations", "labels", "units")
"""The keys of an analysis that change the report's words, and no number."""


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


Names = Annotated[list[Text], BeforeValidator(_as_list, json_schema_input_type=Text | list[Text])]


class Weights(Section):
    """A column of row weights."""

    column: Text
    kind: Literal["frequency", "precision", "sampling"]
    """`frequency`: each row stands for that many. `precision`: R's `weights=`. `sampling`: a survey's weights."""


class Analysis(Reading):
    """One data file and formula, fitted in several ways."""

    title: Text = ""
    """Its heading in the report, in place of its name."""
    description: Text = ""
    """Your own words, for the report."""
    observations: Text = "observations"
    """What the report calls them, in the plural, such as `births`."""
    formula: Text
    """An R formula, such as `dist ~ speed`."""
    focus: Names = Field(default=[])
    """The predictor that the question is about, or a list of them."""
    labels: dict[Text, Text] = Field(default={})
    """Column, or expression of the formula: what to call it. These outrank the report's labels."""
    units: dict[Text, Text] = Field(default={})
    """Column, or expression of the formula: its unit. These outrank the report's units."""
    family: FamilyName = DEFAULT_FAMILY
    """The response's distribution."""
    link: LinkName | None = None
    """One of the family's links, if not its first."""
    submodels: dict[Text, Text] = Field(default={})
    """Parameter: a formula for its logarithm, such as `sigma: ~ group`."""
    event: Text | None = None
    """The label that counts as a binomial success, or as the event in the status of Surv()."""
    reference: dict[Text, Text] = Field(default={})
    """The baseline level of each factor named."""
    levels: dict[Text, list[Text]] = Field(default={})
    """All levels, in order, of each factor named."""
    subset: Text | None = None
    """The rows to keep, such as `age >= 18 & arm != "pilot"`."""
    by: Text | None = None
    """A column. The analysis is repeated for each of its levels, as NAME[LEVEL]."""
    by_level: SkipJsonSchema[Text | None] = None
    """The level that this repetition is for. It is set from the data: see by.py."""
    weights: Weights | None = None
    survey: Survey | None = None
    """The strata and clusters of a sample survey, for design-based errors."""
    predict: Annotated[
        Text | list[dict[Text, Text]] | None, expecting("a list of rows, such as [{x: 1}], or a file's path")
    ] = None
    """Rows to predict for, or the path of a data file that holds them."""
    order_by: Text | None = None
    """The column of times, or `.row` for the file's own order. `lag`, `ar` and `covariance` need it."""
    series_by: Text | None = None
    """The column that names each row's unit, where the file holds several series."""
    ar: Annotated[Whole, Field(ge=1, le=limits.AUTOREGRESSIVE_ORDER)] | None = None
    """The order of autoregressive errors."""
    covariance: Literal["unstructured"] | None = None
    """Gives each unit's errors a free covariance over the times (MMRM)."""
    group_effects: bool = False
    """Whether to list each group's own effects, under the group's name."""
    contrasts: dict[Text, Annotated[dict[Text, float], Field(min_length=1)]] = Field(default={}, max_length=1000)
    """Name: {term: weight}. Every fit estimates each linear combination."""
    hypotheses: dict[Text, Annotated[Text, Field(max_length=1000)]] = Field(default={}, max_length=100)
    """Name: a statement about printed terms, such as `smoke > 0` or `lwt = 0, ht = 0`."""
    fits: dict[Text, FitOptions] = Field(default={}, max_length=limits.FITS)
    """Label: options."""
    published: dict[Text, PublishedTable] = Field(default={})
    """Fit: numbers printed elsewhere, to be checked against it."""
    simulate: Annotated[Whole, Field(ge=limits.FEWEST_SIMULATIONS, le=limits.SIMULATIONS)] | None = None
    """How many data sets to draw from the fitted model, to measure each method's bias and coverage."""
    impute: ImputationChoice | None = None
    """How many times to fill in the missing values by multiple imputation. Without it, incomplete rows are left out."""

    @property
    def outline(self) -> Outline:
        link = self.link or FAMILIES[self.family].links[0]
        parts = formula_parts(self.formula)
        return Outline(
            self.family,
            link,
            groups=has_group_terms(self.formula),
            ar=bool(self.ar),
            submodels=bool(self.submodels),
            unstructured=bool(self.covariance),
            absorbed=parts.absorbed is not None,
            instrumented=parts.instruments is not None,
            survey=self.is_survey,
        )

    @property
    def nodes(self) -> list[Node]:
        """Of the formula, whose response is the second, and of any submodels. A wrong one is refused later."""
        nodes = parse_formula(self.formula).walk()
        for source in self.submodels.values():
            with suppress(InputError):
                nodes += parse(source.lstrip().removeprefix("~")).walk()
        return nodes

    def written_name(self, name: str) -> str:
        """Its name without the level of `by`."""
        return name if self.by_level is None else name.removesuffix(f"[{self.by_level}]")

    def method(self, label: str) -> Method:
        """The record of one fit's method."""
        return methods_for(self.outline)[self.fits[label].method]

    @property
    def absorbed_names(self) -> list[str]:
        """Of the sets of absorbed effects."""
        return [set_name(variables) for variables in absorbed_sets(formula_parts(self.formula).absorbed)]

    @property
    def published_errors(self) -> list[str]:
        """The labels of the fits whose printed standard errors or intervals could follow another convention."""
        return [
            label
            for label, table in self.published.items()
            if self.method(label).interval == "confidence"
            and any(term.sd or term.lower or term.upper for term in table.terms.values())
        ]

    @property
    def cluster_columns(self) -> list[str]:
        """The `clusters`, less sets of absorbed effects such as region^year, which are no column."""
        sets = absorbed_sets(formula_parts(self.formula).absorbed)
        derived = [set_name(own) for own in sets if len(own) > 1 or own[0].kind != "name"]
        return [name for name in self.clusters if name not in derived]

    @property
    def clusters(self) -> list[str]:
        """The columns, or sets of absorbed effects, by which some fit's errors are clustered."""
        clustered = [fit.se for fit in self.fits.values() if isinstance(fit.se, Cluster)]
        return list(dict.fromkeys(name for choice in clustered for name in choice.columns))

    @property
    def is_survey(self) -> bool:
        return self.survey is not None or (self.weights is not None and self.weights.kind == "sampling")

    @property
    def survey_columns(self) -> list[str]:
        """Those of its strata and clusters."""
        if self.survey is None:
            return []
        return [name for name in (self.survey.strata, self.survey.cluster) if name is not None]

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
            outline = self.outline
            lagged = has_lags(self.formula)
            absorbed = self.absorbed_names
        except InputError as error:
            raise ValueError(f"formula: {error}") from None
        for name, text in self.hypotheses.items():
            try:
                parse_hypothesis(text)
            except InputError as error:
                raise ValueError(f"hypotheses.{name}: {error}") from None
        check_instruments(self)
        check_absorbed(self)
        check_survival(self)
        check_survey(self)
        object.__setattr__(self, "survey", implied_survey(self))
        self._check_covariance(outline)
        self._check_model(outline)
        self._check_order(lagged)
        self._check_by()
        if not methods_for(outline):
            raise ValueError(f"no method can fit {outline.name}, with `family: {self.family}`.")
        object.__setattr__(self, "focus", list(dict.fromkeys(self.focus)) or instrumented_columns(self))
        given = self.fits or {
            name: FitOptions() for name, found in methods_for(outline).items() if found.role != "further"
        }
        object.__setattr__(
            self, "fits", {label: resolved(label, options, outline, absorbed) for label, options in given.items()}
        )
        if outline.features:
            self._share_clusters([label for label in given if given[label].se is None])
        for label in self.published:
            if label not in self.fits:
                raise ValueError(
                    f"`published` names {quoted(label)}, which is not a fit. {suggestion(label, self.fits)}"
                )
        if self.hypotheses and not any(self.method(label).interval for label in self.fits):
            raise ValueError("`hypotheses` needs a fit with intervals. Add one, such as `ols`.")
        if self.simulate:
            self._check_simulation()
        if self.impute:
            self._check_imputation(lagged)
            self._check_pooling()
        return self

    def _share_clusters(self, without_se: list[str]) -> None:
        """A bootstrap that is the model's default Bayesian fit follows the first frequentist fit's clusters."""
        errors = [fit.se for label, fit in self.fits.items() if self.method(label).interval == "confidence"]
        for label in without_se:
            if self.method(label).resamples and errors and errors[0] != "classical":
                self.fits[label] = self.fits[label].model_copy(update={"se": errors[0]})

    def _check_imputation(self, lagged: bool) -> None:
        if lagged or self.ar:
            raise ValueError(
                f"`impute` is not available with {'lag()' if lagged else '`ar`'}, as it does not model how rows "
                "depend on those before them. Remove `impute`."
            )
        if self.weights and self.weights.kind == "frequency":
            raise ValueError(
                "`impute` is not available with frequency weights, as each observation needs a value of its own. "
                "Give each its own row, or remove `impute`."
            )

    def _check_pooling(self) -> None:
        if self.simulate:
            raise ValueError("`simulate` draws complete data sets, so it cannot judge `impute`. Remove one of them.")
        for label in self.fits:
            if not self.method(label).interval:
                raise ValueError(
                    f"fit {quoted(label)}: `impute` pools each fit's uncertainty, and {self.fits[label].method} gives "
                    "none. Remove the fit, or `impute`."
                )

    def _check_simulation(self) -> None:
        response, *right = parse_formula(self.formula).children
        lagged = (node for side in right for node in side.walk() if node.kind == "name" and node.lag)
        if column := next((node.head for node in lagged if node.head in response.columns), None):
            raise ValueError(
                f"`simulate` holds the predictors fixed, so none can be a lag of the response, {quoted(column)}. "
                "Remove `simulate`."
            )
        weights_are_known = self.outline.has("normal errors") or self.outline.has("events")
        if self.weights and self.weights.kind == "precision" and not weights_are_known:
            raise ValueError(
                f"`simulate` has no distribution to draw from for `family: {self.family}` with precision weights. "
                "Remove `simulate`."
            )
        if not any(self.method(label).interval for label in self.fits):
            raise ValueError("`simulate` needs a fit with intervals to draw from. Add one, such as `ols`.")

    def _check_model(self, outline: Outline) -> None:
        if self.event is not None and not (outline.has("events") or outline.has("censored")):
            raise ValueError("`event` applies only to `family: binomial`, and to the status in Surv().")
        if outline.link not in FAMILIES[self.family].links:
            raise ValueError(f"`link: {self.link}` does not apply to `family: {self.family}`.")
        if self.submodels and outline.has("thresholds"):
            raise ValueError(f"`submodels` is not available with `family: {self.family}`.")
        if self.submodels and (self.ar or (self.weights and self.weights.kind == "precision")):
            raise ValueError("`submodels` is not available with `ar` or precision weights.")
        if outline.groups and outline.has("no group terms"):
            raise ValueError(f"group terms such as (1 | g) are not available with `family: {self.family}`.")
        if outline.groups and self.ar:
            raise ValueError(
                "group terms such as (1 | g) are not available with `ar`. Keep one of them or, for a few visits of "
                "each unit, replace both with `covariance: unstructured`, which allows for all that they do."
            )
        if self.ar and (not outline.has("normal errors") or self.weights):
            raise ValueError("`ar` needs `family: gaussian`, without `weights`.")
        if self.weights and self.weights.kind == "precision" and not outline.has("precision weights"):
            raise ValueError(f"`family: {self.family}` has no precision weights. Use frequency or sampling weights.")

    def _check_covariance(self, outline: Outline) -> None:
        if self.covariance is None:
            return
        if self.ar or outline.groups:
            other = "`ar`" if self.ar else "group terms such as (1 | g)"
            raise ValueError(f"`covariance` is not available with {other}. Keep one of them.")
        if not outline.has("normal errors") or self.weights:
            raise ValueError("`covariance` needs `family: gaussian`, without `weights` or `submodels`.")
        if self.order_by is None or self.series_by is None:
            raise ValueError("`covariance` needs `series_by`, the column of units, and `order_by`, that of visits.")

    def _check_by(self) -> None:
        if self.by is None:
            return
        if any(node.kind == "name" and node.head == self.by for node in self.nodes):
            raise ValueError(
                f"`by` holds {quoted(self.by)} constant in each analysis, so it cannot be in the formula. Remove it "
                "from there; a dot leaves it out. To test whether an effect differs between its levels, remove `by` "
                "and fit an interaction."
            )
        if self.by in (self.time_column, self.weights and self.weights.column, *self.cluster_columns) or (
            self.survey and self.by == self.survey.cluster
        ):
            raise ValueError(
                f"`by` holds {quoted(self.by)} constant in each analysis, so it cannot also give the times, weights "
                "or clusters."
            )
        if self.published:
            raise ValueError("`published` numbers cannot be those of every level of `by`. Choose one with `subset`.")

    def _check_order(self, lagged: bool) -> None:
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
    labels: dict[Text, Text] = Field(default={})
    """Column, or expression of a formula: what to call it in every analysis. The default is the data file's label."""
    units: dict[Text, Text] = Field(default={})
    """Column, or expression of a formula: its unit in every analysis."""
    tables: dict[Text, Annotated[Names, Field(min_length=1)]] = Field(default={}, max_length=limits.ANALYSES)
    """Name: the analyses to set side by side."""
    parentheses: Parentheses = "interval"
    """What `tables` give with each estimate: its interval, or `se` for a coefficient with its standard error below."""
    workflow: dict[Any, Any] = Field(default={}, exclude=True)
    """Settings for your own Snakemake rules. bothways neither checks nor publishes them."""

    @model_validator(mode="after")
    def _share_wording(self) -> Self:
        analyses = {}
        for name, analysis in self.analyses.items():
            wording = {"labels": self.labels | analysis.labels, "units": self.units | analysis.units}
            analyses[name] = analysis.model_copy(update=wording)
        object.__setattr__(self, "analyses", analyses)
        return self

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        for name, analysis in self.analyses.items():
            if analysis.by_level is not None and (analysis.by is None or analysis.written_name(name) == name):
                raise ValueError(f"analyses.{name}: `by_level` is set by bothways. To choose one level, use `subset`.")
        return self

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        # Which levels of `by` there are is known only once the data are read.
        pending = tuple(f"{name}[" for name, own in self.analyses.items() if own.by and own.by_level is None)
        spellings: dict[str, str] = {}
        for table, members in self.tables.items():
            if (twin := spellings.setdefault(table.lower(), table)) != table:
                raise ValueError(f"tables: {quoted(twin)} and {quoted(table)} would share their files. Rename one.")
            if len(members) > limits.TABLE_ANALYSES:
                raise ValueError(
                    f"tables.{table}: it has {len(members)} analyses, counting each level of `by`, and a table in Word "
                    f"holds at most {limits.TABLE_ANALYSES}. Split it into several tables."
                )
            for member in members:
                if member not in self.analyses and not member.startswith(pending):
                    raise ValueError(
                        f"tables.{table}: {quoted(member)} is not an analysis. {suggestion(member, self.analyses)}"
                    )
                if members.count(member) > 1:
                    raise ValueError(f"tables.{table}: {quoted(member)} is given twice. Remove one.")
        return self


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    definitions = {"Config": schema, **schema["$defs"]}
    sections: list[type[Section]] = [*Section.__subclasses__(), Analysis]
    for section in sections:
        keys = definitions.get(section.__name__, {}).get("properties", {})
        for key, text in section.descriptions().items():
            keys.get(key, {})["description"] = text
    options = schema["$defs"]["FitOptions"]
    options["type"] = ["object", "null"]  # as in `ols:`
    options["properties"]["method"] = {
        "enum": list(dict.fromkeys(method.name for method in METHODS)),
        "description": "Defaults to the fit's label.",
    }
    for name, default in OPTION_DEFAULTS.items():
        options["properties"][name]["default"] = default
    return {"$schema": GenerateJsonSchema.schema_dialect, **schema}
