"""The rule for each kind of number, on tables small enough to check by eye."""

import numpy as np
import pytest

from bothways.audit.compare import Standard, Verdict, compare_tables
from bothways.audit.published import parse_tables
from bothways.numerics.diagnostics import convergence

CONFIG = {"level": 0.95, "analyses": {"counts": {"family": "poisson"}, "events": {"family": "binomial"}}}
EXACT = {"term": "x", "estimate": 2.0, "sd": 0.5, "lower": 1.0, "upper": 3.0, "p_value": 1e-40}
SAMPLED = EXACT | {"p_value": "", "mcse": 0.01, "mcse_sd": 0.01, "mcse_lower": 0.02, "mcse_upper": 0.1}
SAMPLED |= {"ess_tail": 4000, "rhat": 1.001}
COUNT = {"analysis": "counts", "kind": "new", "estimate": 9.5, "lower": 4, "upper": 16, "mcse_lower": 0}
EVENT = {"analysis": "events", "kind": "new", "estimate": 0.5, "lower": 0, "upper": 1, "mcse_lower": 0}
SAME, ROUNDING, CHANCE, CHANGED, *_ = Verdict


def table(*rows):
    lines = [rows[0], *(row.values() for row in rows)]
    return parse_tables({"t.csv": "\n".join(",".join(map(str, line)) for line in lines).encode()})


def verdicts(old, new, standard=Standard.PEERS):
    return {found.column: found.verdict for found in compare_tables(old, new, CONFIG, standard)}


@pytest.mark.parametrize(
    "row, column, value, expected",
    [
        (EXACT, "estimate", "2", SAME),
        (EXACT, "estimate", 2 + 5e-7, ROUNDING),
        (EXACT, "estimate", 2.0001, CHANGED),
        (EXACT | {"estimate": 1e9}, "estimate", 1e9 + 0.01, CHANGED),
        (EXACT | {"estimate": 1e-17}, "estimate", -1e-17, ROUNDING),
        (EXACT, "p_value", 1.00001e-40, ROUNDING),
        (EXACT, "p_value", 2e-40, CHANGED),
        *((EXACT, "estimate", text, CHANGED) for text in ("", "nan", "inf", "two")),
        (SAMPLED, "estimate", 2.03, CHANCE),
        (SAMPLED, "estimate", 2.1, CHANGED),
        (SAMPLED, "upper", 3.3, CHANCE),
        (SAMPLED, "lower", 1.3, CHANGED),
        (SAMPLED, "ess_tail", 5000, CHANCE),
        (SAMPLED, "ess_tail", 40, CHANGED),
        (SAMPLED, "mcse", 1, CHANGED),
        (SAMPLED, "rhat", 1.2, CHANGED),
        (COUNT, "lower", 5, CHANCE),
        (COUNT, "lower", 6, CHANGED),
        (COUNT | {"mcse_lower": ""}, "lower", 5, CHANGED),
        (EVENT, "lower", 1, CHANGED),
        (EVENT | {"estimate": 0.974}, "lower", 1, CHANCE),
        ({"statistic": "n", "value": 10_000_000}, "value", 10_000_001, CHANGED),
        ({"statistic": "log_likelihood", "value": -1e7}, "value", -1e7 - 0.1, CHANGED),
        ({"statistic": "elpd_loo", "value": -200.5, "mcse": 0.05}, "value", -200.6, CHANCE),
        ({"statistic": "r_squared", "value": 0.65}, "value", 0.65001, CHANGED),
        ({"term": "x", "sum_sq": 1e-28, "f": 1e-30}, "sum_sq", 7e-28, ROUNDING),
        ({"term": "x", "sum_sq": 0, "f": 0}, "sum_sq", 7e-28, ROUNDING),
        ({"term": "x", "sum_sq": 1e-28, "f": 5}, "sum_sq", 7e-28, CHANGED),
        ({"term": "x", "interval": "credible"}, "interval", "confidence", CHANGED),
    ],
)
def test_one_number(row, column, value, expected):
    assert verdicts(table(row | {column: value}), table(row))[column] is expected


def test_more_comparisons_widen_the_allowance():
    moved, others = SAMPLED | {"estimate": 2.06}, [SAMPLED | {"term": index} for index in range(500)]
    assert verdicts(table(moved), table(SAMPLED))["estimate"] is CHANGED
    assert verdicts(table(*others, moved), table(*others, SAMPLED))["estimate"] is CHANCE


def test_only_peers_may_bring_their_own_errors():
    noisy = table(SAMPLED | {"estimate": 2.1, "sd": 0.501, "mcse": 0.05})
    assert verdicts(noisy, table(SAMPLED))["estimate"] is CHANCE
    assert verdicts(noisy, table(SAMPLED), Standard.AUDIT)["estimate"] is CHANGED


def test_mirrored_draws_are_not_the_same_draws():
    mirrored = SAMPLED | {"estimate": 2.01, "lower": 1.01, "upper": 3.01}
    assert CHANGED not in verdicts(table(mirrored), table(SAMPLED), Standard.AUDIT).values()
    assert verdicts(table(SAMPLED | {"estimate": 2.01}), table(SAMPLED), Standard.AUDIT)["estimate"] is CHANGED


@pytest.mark.parametrize("rows", [(EXACT, EXACT | {"term": "z"}), (EXACT, EXACT), (EXACT | {"more": 1},)])
def test_missing_and_extra_rows_and_columns_are_changes(rows):
    assert CHANGED in verdicts(table(*rows), table(EXACT)).values()
    assert CHANGED in verdicts(table(EXACT), table(*rows)).values()


def test_a_repeated_column_cannot_shadow_the_first():
    twice = parse_tables({"t.csv": b"term,estimate,estimate\nx,9,2"})
    assert verdicts(twice, table({"term": "x", "estimate": 2}))["estimate"] is CHANGED


@pytest.mark.parametrize("chains", [8, 32])
def test_the_allowance_for_rhat_follows_from_the_draws(chains):
    """1,024 independent draws, of which an average effect may have no more."""
    rng = np.random.default_rng(0)

    def changed(gap, counts):
        runs = rng.standard_normal((2, 300, chains, 1024 // chains))
        runs[0, :, ::2] += gap
        found = [convergence(run) for run in runs]
        rows = [[{"fit": "b", "term": i} | {k: v[i] for k, v in own.items()} for i in range(300)] for own in found]
        compared = compare_tables(*(table(*own) for own in rows), CONFIG, Standard.PEERS, counts)
        return sum(one.column == "rhat" and one.verdict == CHANGED for one in compared)

    assert changed(0, {}) > 0  # by the least allowance alone
    assert changed(0, {("", "b"): chains}) == 0
    assert changed(1, {("", "b"): chains}) == 300
