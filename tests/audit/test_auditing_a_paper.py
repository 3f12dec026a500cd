"""`verify --published`. The right numbers are R's, from lm(dist ~ speed, cars) and sandwich::vcovHC."""

import html
import json
import re

import pytest
from audit_helpers import add, cli, editing_manifest, editing_rows, slope

from bothways.serial import file_digest
from support.projects import contents

pytestmark = pytest.mark.usefixtures("shared_recomputation")


def audited(target, folder, terms, *options, source="Table 2"):
    path = folder / "paper.yaml"
    path.write_text(f"cars:\n  ols:\n    source: {source}\n    terms: {terms}\n", encoding="utf-8")
    return cli("verify", target, "--published", path, *options)


def page_text(folder):
    body = (folder / "paper-check.html").read_text(encoding="utf-8").partition("<body")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_a_right_table_passes_and_the_project_is_left_alone(project, tmp_path):
    before = contents(project)
    status, output = audited(project, tmp_path, "{speed: {estimate: 3.93, sd: 0.416, lower: 3.10, upper: 4.77}}")
    assert status == 0 and output.startswith("Consistent. All 4 printed numbers agree"), output
    assert str(tmp_path / "paper-check.html") in output
    assert re.search(r"speed lower end 3\.10 3\.097", page_text(tmp_path))
    assert contents(project) == before


def test_a_trailing_zero_counts(tiny, tmp_path):
    assert audited(tiny, tmp_path, "{speed: {estimate: 3.9}}")[0] == 0
    status, output = audited(tiny, tmp_path, "{speed: {estimate: 3.90}}", "--json", tmp_path / "out.json")
    assert status == 1 and "printed 3.90, recomputed 3.932" in output
    assert output.startswith("NOT consistent.") and "The report itself is verified" in output
    (number,) = json.loads((tmp_path / "out.json").read_bytes())["printed"]
    assert number["recomputed"] == pytest.approx(3.932409) and not number["consistent"]


def test_a_forged_report_does_not_vouch_for_the_paper(project, tmp_path):
    with editing_rows(project / "reports") as rows:
        add(slope(rows, "ols"), 1, "estimate")
    status, output = audited(project, tmp_path, "{speed: {estimate: 4.93}}")
    assert status == 1 and "printed 4.93, recomputed 3.932" in output
    assert "NOT verified" in page_text(tmp_path)


def test_another_convention_is_named(tiny, tmp_path):
    status, output = audited(tiny, tmp_path, "{Intercept: {sd: 5.932}, speed: {sd: 0.4275}}")
    assert status == 0 and "standard errors that are HC3" in output, output
    assert "se: hc3" in page_text(tmp_path)
    assert audited(tiny, tmp_path, "{Intercept: {sd: 5.932}, speed: {sd: 0.4475}}")[0] == 1


def test_a_bundle_is_named_by_its_hash_and_text_stays_text(tiny, tmp_path):
    assert cli("bundle", tiny, "--whole-files", "-o", tmp_path / "theirs.zip")[0] == 0
    source = "<script>x</script> {0} $a$"
    assert audited(tmp_path / "theirs.zip", tmp_path, "{speed: {estimate: 3.93}}", source=f"'{source}'")[0] == 0
    page = (tmp_path / "paper-check.html").read_text(encoding="utf-8")
    assert source in page_text(tmp_path) and "<script" not in page and str(tmp_path) not in page
    assert "theirs.zip" in page and file_digest(tmp_path / "theirs.zip") in page
    assert not re.findall(r'(?:href|src)="(?!#|data:)', page)


def test_the_pages_of_another_release_are_no_obstacle(project, tmp_path):
    with editing_manifest(project / "reports") as manifest:
        manifest["versions"]["bothways"] = "0.3.0"
    status, output = audited(project, tmp_path, "{speed: {estimate: 3.93}}")
    assert status == 0 and "Numbers to pages and tables: not checked" in output


@pytest.mark.parametrize(
    "text, message",
    [
        ("car: {ols: {terms: {speed: {sd: 1}}}}", "Did you mean 'cars'?"),
        ("cars: {OLS: {terms: {speed: {sd: 1}}}}", "Did you mean 'ols'?"),
        ("cars: {ols: {terms: {sped: {sd: 1}}}}", "Did you mean 'speed'?"),
        ("cars: {ols: {terms: {speed: {sd: one}}}}", "expected a number as printed"),
        ("cars: {ols: {terms: {speed: {}}}}", "has no number"),
        ("cars:", "expected fits"),
        ("", "expected analyses"),
    ],
)
def test_a_file_that_checks_nothing_is_refused(tiny, tmp_path, text, message):
    (tmp_path / "paper.yaml").write_text(text)
    status, output = cli("verify", tiny, "--published", tmp_path / "paper.yaml")
    assert status == 2 and message in output and "paper.yaml" in output
    assert not (tmp_path / "paper-check.html").exists()


def test_the_page_replaces_nothing_of_the_users(project, tmp_path):
    terms, page = "{speed: {estimate: 3.93}}", tmp_path / "paper-check.html"
    for place in ("reports/new.html", "reports/tables/new.html", "config.yaml"):
        assert audited(project, tmp_path, terms, "--page", project / place)[0] == 2
    assert audited(project, tmp_path, terms)[0] == 0
    edited = page.read_bytes().replace(b"<h1>", b"<h1>Dear author. ")
    page.write_bytes(edited)
    assert audited(project, tmp_path, terms)[0] == 2 and page.read_bytes() == edited
