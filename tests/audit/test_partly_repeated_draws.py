"""Rounding can turn Gibbs's axes, which changes the coefficients' draws and leaves sigma's."""

import copy
from dataclasses import replace

import pytest
from audit_helpers import add, editing_rows, slope

from bothways.audit.compare import Standard, compare_tables
from bothways.audit.published import open_reports
from bothways.audit.records import other_draws, record_differences
from bothways.cli.verify import _fits


@pytest.mark.parametrize(("moved", "other"), [((), False), (("estimate",), False), (("estimate", "sd"), True)])
def test_one_coefficient_with_other_draws_is_enough(tiny, project, moved, other):
    with editing_rows(project / "reports") as rows:
        add(slope(rows, "gibbs"), 0.002, *moved)
    theirs, ours = open_reports(project), open_reports(tiny)
    numbers = compare_tables(theirs.tables, ours.tables, ours.manifest["config"], Standard.AUDIT)
    _, gibbs = _fits(ours)["cars"]
    assert other_draws(gibbs, numbers) is other


@pytest.mark.parametrize(("divergences", "kind", "problems"), [(0, "new", 0), (0, "mean", 1), (None, "new", 1)])
def test_only_new_observations_are_redrawn_where_hamiltonian_chains_drift(tiny, divergences, kind, problems):
    ours = open_reports(tiny)
    numbers = compare_tables(ours.tables, ours.tables, ours.manifest["config"], Standard.AUDIT)
    ols, gibbs = _fits(ours)["cars"]
    fits = [ols, replace(gibbs, sampler=replace(gibbs.sampler, divergences=divergences))]
    theirs = copy.deepcopy(record := ours.record("cars"))
    row = next(row for row in theirs["fits"][1]["curve"] if row["kind"] == kind)
    row["upper"] += 0.05 * (row["upper"] - row["lower"])
    assert len(list(record_differences(theirs, record, fits, numbers))) == problems
