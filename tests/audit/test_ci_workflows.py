"""The workflow that `bothways init` writes for a plain project. test_whole_chain.py has one with a Snakefile."""

import shutil
import subprocess

import pytest
from audit_helpers import OLS_SLOPE, add, cli, editing_rows, rehash, slope

from support import ROOT
from support.ci import WORKFLOW, replay, run_step, steps
from support.projects import environment


@pytest.fixture
def started(tmp_path):
    assert cli("init", tmp_path / "new")[0] == 0
    return tmp_path / "new"


def test_it_installs_only_from_where_the_user_says(started):
    (step,) = (step for step in steps(started) if step.get("name") == "Install bothways")
    pip = 'pip() { echo "pip $*"; }'
    unset = run_step(step, started, pip, environment(BOTHWAYS_SOURCE=""))
    assert unset.returncode == 1 and "pip install" not in unset.stdout
    (started / "vendor").mkdir()
    (started / "vendor" / "bothways-1.whl").touch()
    pins, own = run_step(step, started, pip, environment(BOTHWAYS_SOURCE="")).stdout.splitlines()
    assert own == "pip install --no-deps vendor/bothways-1.whl"
    listed = (started / pins.split()[-1]).read_text()
    assert "numpy==" in listed and "bothways" not in listed


def test_an_edited_page_fails_the_job_though_the_manifest_has_its_new_hash(started, project, installed_wheel):
    shutil.copytree(started / ".github", project / ".github")
    page = project / "reports" / "report.html"
    page.write_text(page.read_text(encoding="utf-8").replace(OLS_SLOPE, "4.932"), encoding="utf-8")
    rehash(project / "reports")
    failed, summary = replay(project, installed_wheel)
    assert failed == "Verify the committed report" and "report.html" in summary and "4.932" in summary


@pytest.mark.slow
def test_a_changed_number_fails_the_job_and_reaches_its_summary(started, project, installed_wheel):
    shutil.copytree(started / ".github", project / ".github")
    assert replay(project, installed_wheel)[0] is None
    with editing_rows(project / "reports") as rows:
        add(slope(rows, "ols"), -4, "estimate")
    failed, summary = replay(project, installed_wheel)
    assert failed and "the sign changed" in summary


def test_the_job_fails_without_a_committed_report(started, installed_wheel):
    failed, errors = replay(started, installed_wheel)
    assert failed and "there is no report" in errors


def test_the_artifact_holds_all_that_the_page_links_to(started):
    assert steps(started)[-1]["with"]["path"] == "reports/"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_every_workflow(started, tmp_path):
    assert cli("init", tmp_path / "paper", "--workflow")[0] == 0
    own = (ROOT / ".github" / "workflows").iterdir()
    subprocess.run(["actionlint", started / WORKFLOW, tmp_path / "paper" / WORKFLOW, *own], check=True)
