"""A change reruns just what depends on it, and a failure leaves the last report whole."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pandas as pd
import pytest

from support.projects import bothways, contents, copy_checkout, environment, snakemake, succeeded, write_project

SMALL = {"data": "cars.csv", "formula": "dist ~ speed", "fits": {"noninformative": None}}
ANALYSES = {"first": SMALL, "second": SMALL | {"data": "other.csv"}}


def build(folder):
    write_project(copy_checkout(folder), ANALYSES)
    shutil.copyfile(folder / "cars.csv", folder / "other.csv")
    succeeded(snakemake("--cores", 2, cwd=folder))


@pytest.fixture
def project(built_once, tmp_path):
    return shutil.copytree(built_once("two-analyses", build), tmp_path / "project")


def pending(project, *arguments):
    """How many jobs of each rule a run would start."""
    output = succeeded(snakemake("--dry-run", *arguments, cwd=project))
    return dict(Counter(re.findall(r"^(?:local)?rule (\w+):", output.stdout + output.stderr, re.MULTILINE)))


def jobs(prepare=0, fit=0, section=0):
    counts = {"prepare": prepare, "fit": fit, "section": section, "all": 1}
    return {rule: count for rule, count in counts.items() if count}


def test_nothing_reruns_without_a_change(project):
    (project / "cars.csv").touch()
    assert pending(project) == {}


def test_a_run_does_without_snakemake_just_while_no_byte_has_changed(project):
    def has_work():
        code = "from bothways.pipeline.run import has_work; print(has_work())"
        asked = subprocess.check_output([sys.executable, "-P", "-c", code], cwd=project, env=environment(project))
        return asked == b"True\n"

    edits = {
        "other.csv": (b"120", b"121"),
        "config.yaml": (b"second", b"secund"),
        "bothways/model/priors/auto.py": (b"prior", b"Prior"),
        "reports/estimates.csv": (b"speed", b"Speed"),
    }
    for name, (old, new) in edits.items():
        path = project / name
        content, stamp = path.read_bytes(), path.stat()
        path.write_bytes(content.replace(old, new, 1))
        os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
        assert has_work(), name
        path.write_bytes(content)
    assert not has_work()


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"formula": "dist ~ log(speed)"}, jobs(1, 1, 1)),
        ({"fits": {"conjugate": None}}, jobs(0, 1, 1)),
        ({"description": "New words."}, jobs(0, 0, 1)),
    ],
)
def test_a_changed_analysis_reruns_alone(project, change, expected):
    write_project(project, ANALYSES | {"first": SMALL | change})
    assert pending(project) == expected


def test_a_value_on_the_command_line_counts(project):
    assert pending(project, "--config", "level=0.9") == jobs(0, 2, 2)


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("design/coding.py", jobs(2, 2, 2)),
        ("model/priors/auto.py", jobs(0, 2, 2)),
        ("report/templates/page.css", jobs(0, 0, 2)),
    ],
)
def test_changed_code_reruns_its_stage(project, module, expected):
    with (project / "bothways" / module).open("a") as file:
        file.write("\n")
    assert pending(project) == expected


def test_new_data_with_an_old_date_is_refitted(project):
    before, stamp = pd.read_csv(project / "reports" / "estimates.csv"), (project / "other.csv").stat()
    pd.read_csv(project / "other.csv").eval("dist = 2 * dist").to_csv(project / "other.csv", index=False)
    os.utime(project / "other.csv", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    shutil.rmtree(project / ".snakemake")
    for folder in ("reports", "results", "logs"):
        (project / folder / "mine.txt").write_text("mine")
    files_before = len(contents(project / "results"))
    assert pending(project) == jobs(1, 1, 1)
    succeeded(snakemake("--cores", 2, cwd=project))
    slopes = pd.read_csv(project / "reports" / "estimates.csv").query("term == 'speed'").estimate
    assert list(slopes / before.query("term == 'speed'").estimate) == pytest.approx([1, 2])
    assert all((project / folder / "mine.txt").read_text() == "mine" for folder in ("reports", "results", "logs"))
    assert len(contents(project / "results")) == files_before  # the stale files are gone


def test_an_edited_or_deleted_file_is_restored_and_the_edit_kept(project):
    before = contents(project / "reports")
    (project / "reports" / "report.pdf").unlink()
    (project / "reports" / "estimates.csv").write_text("my edit")
    assert "had been edited" in succeeded(snakemake("--cores", 1, cwd=project)).stdout
    assert contents(project / "reports") == before
    assert list(contents(project / "results" / "edited").values()) == [b"my edit"]


def test_a_file_of_the_users_is_not_overwritten(tmp_path):
    write_project(tmp_path, {"first": SMALL})
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "report.html").write_text("mine")
    process = bothways("run", cwd=tmp_path)
    assert process.returncode == 2 and "did not write reports/report.html" in process.stderr
    assert contents(tmp_path / "reports") == {"report.html": b"mine"}


def test_another_config_replaces_the_demo(tmp_path):
    write_project(copy_checkout(tmp_path) / "study", {"mine": SMALL})
    assert pending(tmp_path, "--configfile", "study/config.yaml") == jobs(1, 1, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"formula": "dist ~ sped"}, "Did you mean 'speed'?"), ({"famly": "x"}, "Did you mean 'family'?")],
)
def test_plain_snakemake_fails_with_the_message_and_keeps_the_report(project, change, message):
    before = contents(project / "reports")
    write_project(project, ANALYSES | {"first": SMALL | change})
    process = snakemake("--cores", 2, cwd=project)
    assert process.returncode == 1 and message in process.stderr and "Traceback" not in process.stderr
    process = bothways("run", cwd=project, env=environment(project))
    assert process.returncode == 2 and process.stderr.strip().endswith(message) and process.stderr.count("\n") == 1
    assert contents(project / "reports") == before


def test_a_killed_run_keeps_the_report_and_the_next_recovers(project):
    before, logs = contents(project / "reports"), set((project / "logs").iterdir())
    write_project(project, ANALYSES | {"first": SMALL | {"fits": {"gibbs": None}}})
    run = [sys.executable, "-m", "bothways", "run"]
    with subprocess.Popen(run, cwd=project, env=environment(project), start_new_session=True) as process:
        while set((project / "logs").iterdir()) == logs:
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    assert contents(project / "reports") == before
    succeeded(snakemake("--cores", 2, cwd=project))
    assert "gibbs" in (project / "reports" / "estimates.csv").read_text()
