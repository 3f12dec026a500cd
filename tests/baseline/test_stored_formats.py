"""format-1.zip was written by release 0.1.0. Every later release must read it, so it is never made again."""

from pathlib import Path

import pytest

from bothways.audit.archive import unpack
from bothways.audit.compare import Verdict
from bothways.audit.summary import as_text
from bothways.cli.diff import diff_reports
from bothways.cli.verify import verify_target
from bothways.errors import InputError

SAMPLE = Path(__file__).with_name("format-1.zip")


def test_the_bundle_and_its_folder_of_reports_are_read(tmp_path):
    unpack(SAMPLE, tmp_path)
    outcome = diff_reports(SAMPLE, tmp_path / "reports")
    assert outcome.passed and not outcome.notes
    (slope,) = (
        n for n in outcome.numbers if n.column == "estimate" and {("fit", "ols"), ("term", "speed")} <= set(n.key)
    )
    assert float(slope.old) == pytest.approx(3.9324, abs=5e-5)


def test_its_numbers_still_follow_from_its_data():
    outcome = verify_target(SAMPLE, None, [], tables_only=True, cores=1)
    assert outcome.passed, as_text(outcome)
    assert outcome.counts[Verdict.IDENTICAL] + outcome.counts[Verdict.ROUNDING] > 30
    assert {found.fit for found in outcome.corrected} <= {"gibbs"}


def test_old_data_that_are_now_refused_are_said_to_be(tmp_path):
    unpack(SAMPLE, tmp_path)
    with (tmp_path / "cars.csv").open("a") as file:
        file.write("Total,2149\n")
    with pytest.raises(InputError, match=r"(?s)Release '0.1.0' made this report.*this release refuses.*Total"):
        verify_target(tmp_path, None, [], tables_only=True, cores=1)
