"""The config's hypotheses, and the tests of terms, over all imputations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bothways.arrays import Floats, Integers
from bothways.effects.hypotheses import NOT_TOGETHER, Hypotheses, UntestableError
from bothways.formula.hypotheses import Combination
from bothways.inference.anova import rows_of_terms
from bothways.pooling.mixing import mixed_shares
from bothways.pooling.rules import Columns, jackknife, rubin
from bothways.pooling.solutions import Gaps, Mixed, Rubin, gaps_of, pooled_test
from bothways.results import AnovaRow, Fit, Hypothesis, finite

_MOST_DRAWS = 16_000


def tests_of_terms(solution: Rubin) -> tuple[AnovaRow, ...]:
    def row(kind: int, term: str, rows: Floats, given: Floats) -> AnovaRow:
        found = solution.test(rows, given) if len(rows) else None
        if found is None:
            return AnovaRow(kind, term, 0, None, test="D1")
        test = found.test
        return AnovaRow(
            kind, term, test.df, None, test.f, test.p_value, test.den_df, "D1", found.mcse_f, found.mcse_p_value
        )

    return rows_of_terms(solution.model, row)


def with_hypotheses(fit: Fit, members: Sequence[Fit], testers: Sequence[Hypotheses]) -> Fit:
    """Each imputation has its tester, since a term may be an average over the rows."""
    records, statistics, errors = [], dict(fit.statistics), dict(fit.statistic_errors)
    for name, statements in testers[0].statements.items():
        record = Hypothesis(name, statements)
        margins = [statement.margin for statement in statements]
        if isinstance(fit.solution, Rubin):
            try:
                record, p_value, error = _tested(record, margins, members, testers)
            except UntestableError as reason:
                record, p_value, error = replace(record, untested=str(reason)), np.nan, np.nan
            statistics[record.p_value], errors[record.p_value] = finite(p_value), finite(error)
        elif not record.is_equality:
            share, error = _probability(fit.solution, margins, testers)
            if not all(tester.have_posteriors(margins, own) for tester, own in zip(testers, members, strict=True)):
                share, error = np.nan, np.nan
            statistics[record.probability], errors[record.probability] = finite(share), finite(error)
        records.append(record)
    return replace(fit, hypotheses=tuple(records), statistics=statistics, statistic_errors=errors)


def _probability(solution: Mixed, margins: Sequence[Combination], testers: Sequence[Hypotheses]) -> tuple[float, float]:
    members = solution.thinned(_MOST_DRAWS)
    each = [tester.least_margin(margins, own.parameters).ravel() for tester, own in zip(testers, members, strict=True)]
    count = min(map(len, each))
    (share,), (error,) = mixed_shares(np.array([[draws[:count] for draws in each]]))
    return share, error


def _tested(
    record: Hypothesis, margins: Sequence[Combination], members: Sequence[Fit], testers: Sequence[Hypotheses]
) -> tuple[Hypothesis, float, float]:
    """With the p-value and its Monte Carlo error. One statement has the t test that its interval would imply."""
    each = [tester.to_first_order(record, margins, fit) for tester, fit in zip(testers, members, strict=True)]
    count = len(each[0][1])
    if record.is_equality and count > 1:
        found = pooled_test([gaps_of(wald, rows, values) for wald, rows, values in each])
        if found is None:
            raise UntestableError(NOT_TOGETHER)
        test = found.test
        record = replace(record, df=test.df, chi_squared=test.chi_squared, den_df=test.den_df)
        return record, test.p_value, found.mcse_p_value
    singly = [[gaps_of(wald, rows[[line]], values[[line]]) for line in range(count)] for wald, rows, values in each]
    estimates, sds, dfs = np.array([[_numbers(gaps) for gaps in own] for own in singly]).transpose(2, 0, 1)

    def pool(kept: Integers) -> Columns:
        columns = rubin(estimates[kept], sds[kept], dfs[kept], level=0.95)
        p_values = columns["p_value"]
        if not record.is_equality:  # several are supported only if each is
            p_values = np.where(columns["estimate"] > 0, p_values / 2, 1 - p_values / 2)
        return {"p_value": p_values.max(), "t": columns["estimate"][0] / columns["sd"][0], "df": columns["df"][0]}

    pooled, errors = jackknife(pool, len(each))
    if record.is_equality:
        record = replace(record, df=1, chi_squared=float(pooled["t"] ** 2), den_df=float(pooled["df"]))
    return record, float(pooled["p_value"]), float(errors["p_value"])


def _numbers(gaps: Gaps | None) -> tuple[float, float, float]:
    if gaps is None:
        raise UntestableError("in some imputation its terms cannot be estimated with a standard error")
    return gaps.values[0], np.sqrt(gaps.covariance[0, 0]), gaps.df
