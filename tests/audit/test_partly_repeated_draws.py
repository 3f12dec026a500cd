"""Rounding can turn Gibbs's axes, which changes the coefficients' draws and leaves sigma's."""

import pytest
from audit_helpers import add, editing_rows, slope

from bothways.audit.compare import Standard, compare_tables
from bothways.audit.published import open_reports
from bothways.audit.records import other_draws
from bothways.cli.verify import _fits


@pytest.mark.parametrize(("moved", "other"), [((), False), (("estimate",), False), (("estimate", "sd"), True)])
def test_one_coefficient_with_other_draws_is_enough(tiny, project, moved, other):
    with editing_rows(project / "reports") as rows:
        add(slope(rows, "gibbs"), 0.002, *moved)
    theirs, ours = open_reports(project), open_reports(tiny)
    numbers = compare_tables(theirs.tables, ours.tables, ours.manifest["config"], Standard.AUDIT)
    _, gibbs = _fits(ours)["cars"]
    assert other_draws(gibbs, numbers) is other
