"""A run that is ended, or cannot write, says so in one line and leaves nothing running."""

import errno
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from bothways.errors import storage_problem
from support.projects import bothways, environment, write_project

LINE = {"data": "cars.csv", "formula": "dist ~ speed", "fits": {"ols": None}}
ENDLESS = LINE | {"fits": {"gibbs": {"ess": 1e8, "max_draws": 10**8}}}
JOB = "a-0123456789abcdef"


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def as_in_a_terminal():
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.parametrize(
    ("send", "number"),
    [
        (os.kill, signal.SIGTERM),
        pytest.param(os.killpg, signal.SIGINT, marks=pytest.mark.slow),
        pytest.param(os.kill, signal.SIGHUP, marks=pytest.mark.slow),
        (os.kill, signal.SIGKILL),
    ],
)
def test_ending_a_run_ends_its_jobs(send, number, tmp_path):
    write_project(tmp_path, {"a": ENDLESS})
    run = psutil.Popen(
        [sys.executable, "-P", "-m", "bothways", "run"],
        cwd=tmp_path,
        env=environment(),
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=as_in_a_terminal,
    )
    wait_until(lambda: list(tmp_path.glob("logs/*.fit.log")), 120)
    started = run.children(recursive=True)
    try:
        send(run.pid, number)
        wait_until(lambda: all(map(has_ended, started)), 20)
    finally:
        for process in started:
            if not has_ended(process):
                process.kill()
    printed = run.communicate()[1]
    if number != signal.SIGKILL:
        assert run.returncode == 128 + number
        assert printed.startswith("Stopped.") and printed.count("\n") == 1


def test_no_room_to_write_gets_one_line(tmp_path):
    limited = f"ulimit -f 100; exec {sys.executable} -B -P -m bothways run"
    write_project(tmp_path, {"a": LINE})
    done = subprocess.run(limited, shell=True, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: there is no room to write") and done.stderr.count("\n") == 1


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_folder_gets_one_line(tmp_path):
    write_project(tmp_path, {"a": LINE}).chmod(0o555)
    done = bothways("run", cwd=tmp_path)
    assert done.returncode == 2 and "Permission denied" in done.stderr and done.stderr.count("\n") == 1


def test_only_a_lack_of_room_or_rights_is_blamed_on_the_disk():
    assert "'results': Read-only" in storage_problem(OSError(errno.EROFS, "Read-only file system", "results"))
    assert storage_problem(OSError(errno.ENOENT, "No such file", "results")) is None


@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        ("[][0]", 1, "a fault in bothways itself (IndexError: list index out of range). The traceback is in job.log"),
        (f"raise OSError({errno.ENOSPC}, 'No space left')", 2, "there is no room to write"),
    ],
)
def test_a_job_tells_a_programming_error_from_a_full_disk(statement, status, message, tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / f"{JOB}.job.json").write_text('{"name": "a"}')
    code = f"from bothways.pipeline.job import run_job\ndef work(job, spec): {statement}\nrun_job(work)"
    done = subprocess.run([sys.executable, "-c", code, JOB, "job.log"], cwd=tmp_path, env=environment())
    problem = json.loads((tmp_path / "results" / f"{JOB}.problem.json").read_text())
    assert done.returncode == problem["status"] == status and message in problem["message"]
    assert "Traceback" in (tmp_path / "job.log").read_text() and "in work" in (tmp_path / "job.log").read_text()
