"""Each verdict names the link at fault, and says nothing that another of its lines denies."""

import json
from dataclasses import replace

import pytest
from audit_helpers import ANALYSES, add, cli, editing_manifest, editing_rows, slope

from bothways.audit.published import open_reports
from bothways.audit.summary import as_text
from bothways.cli.diff import diff_reports
from bothways.cli.remarks import with_cautions
from support.projects import write_project

pytestmark = pytest.mark.usefixtures("shared_recomputation")


def verified(project, *options):
    """The exit status, the text, and the state of each link."""
    status, output = cli("verify", project, "--json", project / "out.json", *options)
    found = json.loads((project / "out.json").read_bytes())
    return status, output, [found[link]["state"] for link in ("raw_to_data", "data_to_numbers", "numbers_to_pages")]


def test_the_links_that_were_not_checked_are_named(project):
    status, output, states = verified(project)
    assert (status, states) == (0, ["not checked", "holds", "holds"]) and "Raw inputs to data: not checked" in output
    assert verified(project, "--tables-only")[2] == ["not checked", "holds", "not checked"]


def test_an_edited_table_breaks_the_last_link_alone(project):
    path = project / "reports" / "tables" / "cars--coefficients.csv"
    path.write_bytes(path.read_bytes().replace(b"3.93", b"3.83", 1))
    status, output, states = verified(project)
    assert (status, states[1:]) == (1, ["holds", "broken"])
    assert output.startswith("NOT verified: the numbers follow from the data, but a page, table or figure")


def test_an_edited_number_breaks_the_middle_link(project):
    with editing_rows(project / "reports") as rows:
        add(slope(rows, "ols"), 0.1, "estimate")
    status, _, states = verified(project)
    assert (status, states[1]) == (1, "broken")


def test_another_seed_is_not_the_same_config(project):
    write_project(project, ANALYSES, seed=2)
    status, output, _ = verified(project)
    assert status == 0 and "config differs only in its seed" in output
    assert "the same data, code and environment" in output
    assert verified(project, "--strict")[0] == 1


@pytest.mark.parametrize("change", ["an extra table", "no config"])
def test_strict_fails_for_what_is_otherwise_a_note(project, change):
    assert verified(project, "--strict")[0] == 0
    if change == "no config":
        (project / "config.yaml").unlink()
    else:
        (project / "reports" / "tables" / "mine.csv").write_text("1")
    assert verified(project)[0] == 0
    status, output, _ = verified(project, "--strict")
    assert status == 1 and output.startswith("NOT verified: the report follows from the data, but the project")


def test_another_release_is_not_accused_of_edits(project):
    (project / "reports" / "report.docx").unlink()
    with editing_manifest(project / "reports") as manifest:
        manifest["versions"]["bothways"] = "0.3.0"
        del manifest["outputs"]["report.docx"]
    status, output, states = verified(project)
    assert (status, states[1:]) == (1, ["holds", "not checked"]) and "--tables-only" in output


@pytest.mark.parametrize("printed, fails", [("3.93", False), ("3.39", True)])
def test_a_failed_published_check_is_in_the_first_line(project, printed, fails):
    with editing_manifest(project / "reports") as manifest:
        manifest["config"]["analyses"]["cars"]["published"] = {"ols": {"terms": {"speed": {"estimate": printed}}}}
    outcome = with_cautions(diff_reports(project, project), open_reports(project))
    first = as_text(replace(outcome, command="verify")).splitlines()[0]
    assert ("own check of published numbers failed" in first) == fails and outcome.passed


def test_diff_does_not_deny_a_small_change(tiny, project):
    assert "Could have been missed" not in cli("diff", tiny, project)[1]
    with editing_rows(project / "reports") as rows:
        add(slope(rows, "gibbs"), 1e-3, "estimate")
    assert cli("diff", tiny, project)[1].startswith("No number changed by more than Monte Carlo error.")
