"""The workflow that `bothways init` writes: its shell steps are run as they stand."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml
from audit_helpers import add, cli, editing_rows, slope

from support import ROOT
from support.projects import environment


@pytest.fixture
def workflow(tmp_path):
    assert cli("init", tmp_path / "new")[0] == 0
    return tmp_path / "new" / ".github" / "workflows" / "report.yml"


def run_step(workflow, name, folder, stand_ins, **variables):
    (script,) = (
        s["run"] for s in yaml.safe_load(workflow.read_bytes())["jobs"]["report"]["steps"] if s.get("name") == name
    )
    command = ["bash", "-e", "-c", f"{stand_ins}\n{script}"]
    return subprocess.run(
        command, cwd=folder, env=environment(**variables), capture_output=True, text=True, check=False
    )


def test_it_installs_only_from_where_the_user_says(workflow):
    folder, pip = workflow.parents[2], 'pip() { echo "pip $*"; }'
    unset = run_step(workflow, "Install bothways", folder, pip, BOTHWAYS_SOURCE="")
    assert unset.returncode == 1 and "pip install" not in unset.stdout
    (folder / "vendor").mkdir()
    (folder / "vendor" / "bothways-1.whl").touch()
    pins, own = run_step(workflow, "Install bothways", folder, pip, BOTHWAYS_SOURCE="").stdout.splitlines()
    assert own == "pip install --no-deps vendor/bothways-1.whl"
    listed = (folder / pins.split()[-1]).read_text()
    assert "numpy==" in listed and "bothways" not in listed


def test_a_changed_number_fails_the_job_and_reaches_its_summary(workflow, tiny, project, tmp_path):
    shutil.copytree(tiny / "reports", tmp_path / "committed")
    with editing_rows(project / "reports") as rows:
        add(slope(rows, "ols"), -4, "estimate")
    done = run_step(
        workflow,
        "Compare it with the committed one",
        project,
        'bothways() { "$PYTHON" -P -m bothways "$@"; }',
        PYTHON=sys.executable,
        RUNNER_TEMP=os.fspath(tmp_path),
        GITHUB_STEP_SUMMARY=os.fspath(tmp_path / "summary.md"),
    )
    assert done.returncode == 1
    assert "the sign changed" in (tmp_path / "summary.md").read_text(encoding="utf-8")


def test_the_artifact_holds_all_that_the_page_links_to(workflow):
    upload = yaml.safe_load(workflow.read_bytes())["jobs"]["report"]["steps"][-1]
    assert upload["with"]["path"] == "reports/"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_accepts_every_workflow(workflow):
    subprocess.run(["actionlint", workflow, *(ROOT / ".github" / "workflows").iterdir()], check=True)
