"""The rows below the estimates of a table for a journal: effects, errors, sizes and statistics."""

from collections.abc import Iterator, Sequence

from bothways.config.options import HETEROSKEDASTIC, Cluster
from bothways.design.coding import Variable
from bothways.errors import listing
from bothways.report import missing, panel, survey
from bothways.report.answer import words
from bothways.report.answer.sample import units
from bothways.report.manuscript import instruments, values
from bothways.report.manuscript.columns import Column, filled, row_of
from bothways.report.subject import Subject
from bothways.report.view import Row

_CLASSICAL = "Classical"
_ERRORS = {None: _CLASSICAL, "classical": _CLASSICAL, "survey": "Survey design"}
_STATISTICS = {
    "r_squared": "R²",
    "within_r_squared": "Within R²",
    "pseudo_r_squared": "Pseudo-R²",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "elpd_loo": "Leave-one-out elpd",
}


def effects(columns: Sequence[Column]) -> list[Row]:
    """Yes or No, for each set of fixed effects that any analysis absorbs."""
    names: dict[frozenset[str], str] = {}
    for column in columns:
        for own in panel.sets(column.subject):
            names.setdefault(frozenset(own.variables), panel.name(column.subject, own))
    return [
        row_of(f"{words.capitalised(name)} effects", (_has_effects(column.subject, variables) for column in columns))
        for variables, name in names.items()
    ]


def _has_effects(subject: Subject, variables: frozenset[str]) -> str:
    """Effects written as a factor count too, and so do those that a finer set contains."""
    coding = subject.design.coding
    found = [set(own.variables) for own in panel.sets(subject)]
    for term in coding.terms:
        factors = [coding.variables[index] for index in term]
        if all(factor.levels and _is_whole_column(factor) for factor in factors):
            found.append({factor.sources[0] for factor in factors})
    return "Yes" if any(variables <= own for own in found) else "No"


def _is_whole_column(factor: Variable) -> bool:
    """Unlike cut(year, 3)."""
    return any(factor.label in (name, f"factor({name})", f"as.factor({name})") for name in factor.sources)


def errors(columns: Sequence[Column]) -> list[Row]:
    """Left out where all are classical."""
    kinds = [_kind_of_errors(column) for column in columns]
    rows = [row_of("Clusters", map(_clusters, columns)), row_of("Strata", map(_strata, columns))]
    if any(survey.is_weighted(column.subject) for column in columns):
        rows.append(row_of("Sampling weights", ("Yes" if survey.is_weighted(own.subject) else "No" for own in columns)))
    if set(kinds) - {"", _CLASSICAL}:
        rows.insert(0, row_of("Standard errors", kinds))
    return filled(rows)


def _kind_of_errors(column: Column) -> str:
    if column.fit is None or column.fit.interval != "confidence":
        return ""
    choice = column.subject.analysis.fits[column.fit.label].se
    if isinstance(choice, Cluster):
        return f"Clustered by {words.clusters(column.subject, choice)}"
    if choice in HETEROSKEDASTIC:
        return f"Robust ({str(choice).upper()})"
    return _ERRORS[choice]


def adjusts_intervals(column: Column) -> bool:
    if column.fit is None or column.fit.interval != "confidence":
        return False
    choice = column.subject.analysis.fits[column.fit.label].se
    return isinstance(choice, Cluster) and choice.intervals == "adjusted"


def _cluster_columns(column: Column) -> tuple[str, ...]:
    choice = column.subject.analysis.fits[column.fit.label].se if column.fit else None
    return choice.columns if isinstance(choice, Cluster) else ()


def _strata(column: Column) -> str:
    named, profile = column.subject.analysis.survey, column.subject.design.profile.survey
    return values.count(profile.strata) if named and named.strata and profile else ""


def _clusters(column: Column) -> str:
    named, profile = column.subject.analysis.survey, column.subject.design.profile.survey
    if named and named.cluster and profile:
        return values.count(profile.clusters)
    counts = units(column.subject) | {own.name: own.levels for own in panel.sets(column.subject)}
    return listing(values.count(counts[name]) for name in _cluster_columns(column) if name in counts)


def sizes(columns: Sequence[Column]) -> list[Row]:
    counts = [dict(_counts(column.subject)) for column in columns]
    names = dict.fromkeys(name for own in counts for name in own)
    return [row_of(name, (values.count(own[name]) if name in own else "" for own in counts)) for name in names]


def _counts(subject: Subject) -> Iterator[tuple[str, float]]:
    design = subject.design
    yield "N", design.n
    if subject.analysis.impute:
        yield "Rows with imputed values", missing.incomplete_rows(subject)
        yield "Imputations pooled", subject.analysis.impute.datasets
    if design.response.trials:
        yield "Trials", design.profile.trials
    for outcome, count in values.events(subject).items():
        yield f"N, {outcome}" if outcome else "Events", count
    for column, count in units(subject).items():
        if column not in subject.analysis.cluster_columns or column == subject.analysis.series_by:
            yield f"Groups, by {words.grouping(subject, column)}", count


def statistics(columns: Sequence[Column]) -> list[Row]:
    def text(column: Column, name: str) -> str:
        return values.statistic(column.subject, column.fit, name) if column.fit and column.fit.status == "ok" else ""

    rows = [row_of(label, (text(column, name) for column in columns)) for name, label in _STATISTICS.items()]
    first_stages = [instruments.foot(column.subject, column.fit) for column in columns]
    for label in dict.fromkeys(label for own in first_stages for label in own):
        rows.append(row_of(label, (own.get(label, "") for own in first_stages)))
    return filled(rows)
