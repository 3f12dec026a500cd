"""Honest reports pass and edited ones do not, whichever environment their manifest claims."""

import json
import re

import pypdfium2
import pytest
from audit_helpers import (
    ANALYSES,
    OLS_SLOPE,
    add,
    cli,
    copied,
    editing_manifest,
    editing_rows,
    rehash,
    retypeset,
    slope,
)

from bothways.audit.compare import Verdict
from bothways.audit.published import open_reports
from bothways.audit.summary import as_text
from bothways.cli.project import open_project
from bothways.cli.recompute import Recomputation
from bothways.cli.verify import judge
from bothways.results.tables import record_name
from bothways.serial import file_digest
from support.projects import contents, copy_checkout, snakemake, succeeded, write_project

CLAIMS = {
    "versions": lambda manifest: manifest["versions"].update(numpy="1.26.0"),
    "code": lambda manifest: manifest.update(code="0" * 64),
    "machine": lambda manifest: manifest["machine"].update(blas="another"),
}
ANOTHER_GENERATOR = """
import numpy.random
usual = numpy.random.default_rng
numpy.random.default_rng = lambda seed: usual(numpy.random.Philox(seed) if isinstance(seed, int) else seed)
"""
here_and_elsewhere = pytest.mark.parametrize("claim", [None, "machine"])


@pytest.fixture(scope="session")
def judged(recomputed):
    """Verifies a variant of the tiny project against one shared recomputation."""
    recomputation = Recomputation(recomputed, 1)

    def judge_variant(project, claim=None, tables_only=False):
        if claim:
            with editing_manifest(project / "reports") as manifest:
                CLAIMS[claim](manifest)
        return judge(open_reports(project), open_reports(recomputation.work), recomputation, tables_only)

    return judge_variant


@pytest.fixture(scope="session")
def other_draws(built_once):
    """An honest report from an environment where the same seed gives other random numbers."""

    def build(folder):
        write_project(copy_checkout(folder), ANALYSES)
        with (folder / "bothways" / "methods" / "__init__.py").open("a") as file:
            file.write(ANOTHER_GENERATOR)
        succeeded(snakemake("--cores", 1, cwd=folder))

    return built_once("audit-other-draws", build)


def test_an_honest_report_repeats_byte_for_byte(tiny, judged):
    outcome = judged(tiny)
    assert outcome.passed and outcome.identical_bytes
    assert outcome.counts[Verdict.IDENTICAL] == len(outcome.numbers) > 50


def test_the_command_ignores_a_forged_cache_and_leaves_the_folder_alone(project, tmp_path):
    retypeset(project, "report.html", OLS_SLOPE, "3.933")  # results/ now agrees with the forgery
    before = contents(project), {path: path.stat().st_mtime_ns for path in project.rglob("*")}
    status, output = cli("verify", project, "--json", tmp_path / "out.json", "--markdown", tmp_path / "out.md")
    assert status == 1
    assert f"report.html has '3.933' for '{OLS_SLOPE}'" in output
    assert json.loads((tmp_path / "out.json").read_bytes())["passed"] is False
    assert "NOT verified" in (tmp_path / "out.md").read_text(encoding="utf-8")
    assert (contents(project), {path: path.stat().st_mtime_ns for path in project.rglob("*")}) == before


def test_in_its_own_environment_the_last_digit_counts(project, judged):
    with editing_rows(project / "reports") as rows:
        add(slope(rows, "gibbs"), 1e-14, "estimate")
    (changed,) = judged(project).changed
    assert (dict(changed.key)["fit"], changed.column) == ("gibbs", "estimate")


def test_in_its_own_environment_an_invisible_byte_counts(project, judged):
    with (project / "reports" / "report.pdf").open("ab") as file:
        file.write(b"\n")
    rehash(project / "reports")
    assert not judged(project).passed


def test_low_bits_from_another_machine_are_no_change(project, judged):
    with editing_rows(project / "reports") as rows:
        for fit in ("ols", "gibbs"):
            add(slope(rows, fit), 1e-12, "estimate", "sd", "lower", "upper")
    outcome = judged(project, "machine")
    assert outcome.passed and outcome.pages_checked and not outcome.identical_bytes and not outcome.unchecked
    assert outcome.counts[Verdict.ROUNDING] == 8
    assert "posterior sd in a sampled mean" in as_text(outcome)


@pytest.mark.parametrize("claim", CLAIMS)
@pytest.mark.parametrize("fit", ["ols", "gibbs"])
def test_claiming_another_environment_does_not_hide_a_small_edit(project, judged, claim, fit):
    with editing_rows(project / "reports") as rows:
        add(slope(rows, fit), 1e-4, "estimate")
    outcome = judged(project, claim)
    assert not outcome.passed
    assert [(dict(found.key)["fit"], found.column) for found in outcome.changed] == [(fit, "estimate")]


def test_published_errors_buy_no_tolerance(project, judged):
    with editing_rows(project / "reports") as rows:
        row = slope(rows, "gibbs")
        error = float(row["mcse"])
        add(row, 12 * error, "estimate", "sd", "lower", "upper")
        add(row, 8 * error, "mcse")
    assert "estimate" in [found.column for found in judged(project, "versions").changed]


@pytest.mark.parametrize("claim", [None, "code"])
@pytest.mark.parametrize("name", ["report.html", "report.pdf", "report.docx"])
def test_a_number_edited_in_a_page_is_found(project, judged, name, claim):
    retypeset(project, name, OLS_SLOPE, "3.933")
    outcome = judged(project, claim)
    assert not outcome.passed and not outcome.changed
    assert any(problem.startswith(f"{name} has '3.933' for '{OLS_SLOPE}'") for problem in outcome.problems)
    assert judged(project, tables_only=True).passed


@pytest.mark.parametrize("name", ["numbers.json", "numbers.tex", "tables/cars--coefficients.csv"])
def test_a_number_edited_in_a_file_for_a_paper_is_found(project, judged, name):
    path = project / "reports" / name
    path.write_bytes(path.read_bytes().replace(b"3.93", b"3.83", 1))
    rehash(project / "reports")
    (problem,) = judged(project, "machine").problems
    assert problem.startswith(f"{name} has '3.83")


def test_a_style_that_rewrites_a_number_is_found(project, judged):
    page = project / "reports" / "report.html"
    page.write_bytes(page.read_bytes().replace(b"</head>", b'<style>td::before{content:"1"}</style></head>'))
    rehash(project / "reports")
    assert not judged(project, "machine").passed


def test_a_moved_point_is_found_whatever_the_manifest_claims(project, judged):
    page = project / "reports" / "report.html"
    page.write_bytes(re.sub(rb"(<circle [^>]*translate\()", rb"\g<1>1", page.read_bytes(), count=1))
    rehash(project / "reports")
    assert judged(project, "machine").problems == ["report.html draws panel 1 differently."]
    assert not judged(project, "code").passed
    with editing_manifest(project / "reports") as manifest:
        manifest["versions"]["typst"] = "0.1"
    assert not judged(project).passed


@pytest.mark.parametrize("path", ["sketch.trace.2.40", "sketch.marginals.1.heights.40", "curve.9.upper"])
def test_a_point_moved_in_its_numbers_is_found(project, judged, path):
    reports = open_reports(project)
    record = reports.record("cars")
    holder = record["fits"][1]
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        holder = holder[key]
    holder[last] += 0.05
    (reports.folder / record_name("cars")).write_text(json.dumps(record))
    rehash(reports.folder)
    (problem,) = judged(project, "machine").problems
    assert f"fits.1.{path}: published" in problem


def test_rows_cannot_change_places(project, judged):
    with editing_rows(project / "reports") as rows:
        rows[:2] = rows[1], rows[0]
    assert "order" in judged(project, "machine").problems[0]


def test_a_note_laid_over_the_pdf_is_found(project, judged):
    path = project / "reports" / "report.pdf"
    document = pypdfium2.PdfDocument(path.read_bytes())
    page = document[1]
    pypdfium2.raw.FPDFPage_CloseAnnot(pypdfium2.raw.FPDFPage_CreateAnnot(page, pypdfium2.raw.FPDF_ANNOT_FREETEXT))
    document.save(path)
    rehash(project / "reports")
    assert "an annotation" in " ".join(judged(project, "machine").problems)


@here_and_elsewhere
@pytest.mark.parametrize("key, value", [("seed", 7), ("notes", ["All is well."]), ("status", "not_converged")])
def test_the_manifests_account_of_a_fit_is_checked(project, judged, claim, key, value):
    with editing_manifest(project / "reports") as manifest:
        manifest["analyses"]["cars"]["fits"]["ols"][key] = value
    assert not judged(project, claim).passed


@here_and_elsewhere
def test_a_page_cannot_be_dropped_from_the_audit(project, judged, claim):
    (project / "reports" / "report.pdf").unlink()
    assert "report.pdf is missing." in judged(project, claim).problems
    with editing_manifest(project / "reports") as manifest:
        del manifest["outputs"]["report.pdf"]
    assert "The manifest does not list report.pdf." in judged(project).problems


def test_a_file_cannot_be_slipped_into_the_report(project, judged, shared_recomputation):
    (project / "reports" / "more.csv").write_text("1")
    assert "more.csv" in cli("verify", project)[1]
    with editing_manifest(project / "reports") as manifest:
        manifest["outputs"]["more.csv"] = file_digest(project / "reports" / "more.csv")
    assert not judged(project, "machine").passed


@pytest.mark.parametrize("part", ["data", "config"])
def test_the_manifest_must_name_the_real_inputs(project, judged, part):
    with editing_manifest(project / "reports") as manifest:
        manifest[part] |= {"data": {"cars.csv": "0" * 64}, "config": {"level": 0.99}}[part]
    outcome = judged(project)
    assert not outcome.passed and not outcome.changed
    assert [name for name, found in outcome.inputs.items() if found] == [part]


def test_other_draws_pass_within_monte_carlo_error(other_draws, judged):
    outcome = judged(other_draws)
    assert outcome.passed and outcome.pages_checked, as_text(outcome)
    assert outcome.counts[Verdict.MONTE_CARLO] > 30
    assert any("figures" in line for line in outcome.unchecked)


def test_with_other_draws_the_pages_must_still_show_the_published_numbers(other_draws, judged, tmp_path):
    project = copied(other_draws, tmp_path / "project")
    with editing_rows(project / "reports") as rows:
        row = slope(rows, "gibbs")
        shown = f"{float(row['ess_bulk']):,.0f}"
        add(row, 1, "ess_bulk")
    outcome = judged(project)
    assert not outcome.passed and not outcome.changed
    for name in ("report.html", "report.pdf"):
        assert any(problem.startswith(f"{name} has '{shown}'") for problem in outcome.problems), outcome.problems


@pytest.mark.parametrize(
    "change, message",
    [
        ({"format_version": 99}, "newer bothways"),
        ({"generator": "other"}, "did not write"),
        ({"analyses": [1]}, "damaged at 'analyses'"),
        ({"outputs": {"../cars.csv": ""}}, "outside its folder"),
    ],
)
def test_a_bad_manifest_is_explained(project, change, message):
    with editing_manifest(project / "reports") as manifest:
        manifest |= change
    status, output = cli("verify", project)
    assert status == 2 and message in output


@pytest.mark.parametrize("name, message", [("cars.csv", "--data"), ("reports/manifest.json", "no report")])
def test_a_missing_input_is_explained(project, name, message):
    (project / name).unlink()
    status, output = cli("verify", project)
    assert status == 2 and message in output


def test_the_published_seed_is_the_one_recomputed(project):
    write_project(project, ANALYSES, seed=2)
    assert open_project(project, None).config["seed"] == 1
