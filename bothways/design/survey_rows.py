"""Reads a survey's design from its columns. Rows that an analysis leaves out still belong to its design."""

import numpy as np

from bothways.arrays import Floats, Integers, Mask
from bothways.config.schema import Analysis
from bothways.design.profile import SurveyProfile
from bothways.design.survey import Clusters
from bothways.errors import InputError, counted, quoted
from bothways.formula.syntax import column_node
from bothways.formula.values import is_missing
from bothways.reading.table import Table


def clusters_of(table: Table, analysis: Analysis, sizes: list[int]) -> Clusters:
    """`table` has the rows in use, and `sizes` are from `stratum_sizes`."""
    strata = np.unique(_stratum_codes(table, analysis), return_inverse=True)[1]
    return Clusters(*_nested(table, analysis, strata), np.array(sizes, np.int64))


def refuse_missing_design(table: Table, analysis: Analysis) -> None:
    """Dropping such rows as incomplete would silently change the population that is described."""
    columns = dict.fromkeys(analysis.survey_columns, "survey")
    if analysis.weights:
        columns[analysis.weights.column] = "weights"
    for name, key in columns.items():
        absent = is_missing(table.values(name))
        if absent.any():
            raise InputError(
                f"{key}: {quoted(name)} is missing in {counted(int(absent.sum()), 'row')}, first in "
                f"{table.place(int(absent.argmax()))}. Fill it in or, if those rows are not part of the sample, "
                f"leave them out with the `subset` {_narrowed(analysis, f'!is.na({column_node(name).text})')}."
            )


def stratum_sizes(file: Table, used: Table, analysis: Analysis) -> list[int]:
    """For each stratum that has rows in use, the number of its clusters in the whole file."""
    file = file.where(_is_placed(file, analysis))
    strata = _stratum_codes(file, analysis)
    sizes = np.bincount(_nested(file, analysis, strata)[1])
    in_use = np.zeros(len(sizes), bool)
    in_use[strata[np.isin(file.rows, used.rows, kind="table")]] = True
    if len(lonely := np.flatnonzero(in_use & (sizes == 1))):
        raise _lonely(file, analysis, lonely)
    return sizes[in_use].tolist()


def narrowed_sizes(sizes: list[int], used: Table, fewer: Table, analysis: Analysis) -> list[int]:
    """`stratum_sizes` for some of the rows that were in use."""
    remains = np.isin(np.unique(_stratum_codes(used, analysis)), _stratum_codes(fewer, analysis))
    return np.array(sizes)[remains].tolist()


def survey_profile(clusters: Clusters, weights: Floats | None) -> SurveyProfile:
    weights = np.ones(1) if weights is None else weights
    return SurveyProfile(
        strata=len(clusters.sizes),
        clusters=len(clusters.strata),
        empty_clusters=int(clusters.sizes.sum()) - len(clusters.strata),
        weight_ratio=float(weights.max() / weights.min()),
        weighting_effect=float(np.mean(weights**2) / np.mean(weights) ** 2),
    )


def _is_placed(table: Table, analysis: Analysis) -> Mask:
    placed = np.ones(len(table), bool)
    for name in analysis.survey_columns:
        placed &= ~is_missing(table.values(name))
    return placed


def _stratum_codes(table: Table, analysis: Analysis) -> Integers:
    if analysis.survey is None or analysis.survey.strata is None:
        return np.zeros(len(table), np.int64)
    return table.labels(analysis.survey.strata).codes.astype(np.int64)


def _nested(table: Table, analysis: Analysis, strata: Integers) -> tuple[Integers, Integers]:
    """Each row's cluster, and each cluster's stratum. The same name in two strata means two clusters."""
    if analysis.survey is None or analysis.survey.cluster is None:
        return np.arange(len(table)), strata
    labels = table.labels(analysis.survey.cluster)
    pairs, codes = np.unique(strata * len(labels.levels) + labels.codes, return_inverse=True)
    return codes, pairs // len(labels.levels)


def _lonely(file: Table, analysis: Analysis, lonely: Integers) -> InputError:
    survey = analysis.survey
    cluster = survey.cluster if survey else None
    if survey is None or survey.strata is None:
        cause = f"{quoted(cluster)} has one value" if cluster else "there is one row"
        return InputError(f"survey: design-based errors need at least two clusters, but {cause}.")
    level = file.labels(survey.strata).levels[lonely[0]]
    others = f", and so do {len(lonely) - 1:,} more" if len(lonely) > 1 else ""
    if cluster is None:
        has, remedy = "one row", ""
    else:
        has = f"one cluster in {quoted(cluster)}"
        remedy = (
            ", under a cluster name which that one does not use. If the cluster was certain to be chosen, give the "
            "units sampled within it as its clusters"
        )
    return InputError(
        f"survey: the stratum {quoted(level)} of {quoted(survey.strata)} has only {has}{others}. Its variance "
        f"cannot be estimated. In the data, merge it with a similar stratum{remedy}."
    )


def _narrowed(analysis: Analysis, condition: str) -> str:
    return f'"{condition}"' if not analysis.subset else f"({analysis.subset}) & {condition}"
