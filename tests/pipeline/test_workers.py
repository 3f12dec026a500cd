"""The process that forks local jobs: its jobs must behave as if each had been started afresh."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from bothways.config.loading import load_config
from bothways.pipeline.plan import Plan
from support import ROOT
from support.projects import bothways, contents, environment, succeeded, write_project

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere each job starts afresh")
SNAKEMAKE = [sys.executable, "-P", "-m", "snakemake", "--cores=2", "--snakefile", ROOT / "Snakefile"]
ANALYSES = {
    "line": {"data": "cars.csv", "formula": "dist ~ speed"},
    "odds": {"data": "cars.csv", "formula": "I(dist > 40) ~ speed", "family": "binomial"},
}


def python(code, **options):
    return subprocess.Popen([sys.executable, "-P", "-c", code], text=True, stdout=subprocess.PIPE, **options)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("forked"), ANALYSES)
    succeeded(bothways("run", cwd=folder))
    return folder


def test_forked_jobs_give_the_bytes_of_fresh_ones(project, tmp_path):
    """Workers that cannot be reached leave each job to start by itself, as on a cluster."""
    fresh, unreachable = write_project(tmp_path, ANALYSES), environment(BOTHWAYS_WORKERS=str(tmp_path / "gone"))
    succeeded(subprocess.run(SNAKEMAKE, cwd=fresh, env=unreachable, capture_output=True, text=True, check=False))
    assert contents(fresh / "reports") == contents(project / "reports")


def test_each_job_used_less_memory_than_its_rule_asks_for(project, monkeypatch):
    monkeypatch.chdir(project)
    plan = Plan(load_config(Path("config.yaml")), Path())
    for job, rule in plan.stages.items():
        log = "bothways.publish.log" if rule == "render" else f"{job}.{rule}.log"
        used = int(Path("logs", log).read_text().split()[-2])
        assert 50 < used < plan.needs(rule, job).mem_mb, rule


def test_numbers_from_another_machine_are_recorded_as_such(project, tmp_path):
    subprocess.run(["cp", "-a", f"{project}/.", tmp_path], check=True)
    noted = next((tmp_path / "results").glob("*.machine.json"))
    own = json.loads(noted.read_text())
    noted.write_text(json.dumps(own | {"arithmetic": "other"}))
    succeeded(bothways("run", "--", "--config", "title=Again", cwd=tmp_path))
    machine = json.loads((tmp_path / "reports" / "manifest.json").read_text())["machine"]
    assert machine == own | {"arithmetic": f"{own['arithmetic']} | other"}


def test_nothing_loaded_before_a_fork_starts_a_thread():
    code = (
        "import os; from bothways.pipeline import fork_server, preloading\n"
        "for steps in preloading.STEPS.values():\n"
        "    for step in steps: step()\n"  # the server would pass over one that fails
        "print(len(os.listdir('/proc/self/task')))"
    )
    assert python(code, env=environment(OPENBLAS_NUM_THREADS="1")).communicate()[0] == "1\n"


def test_a_job_ends_with_its_command_and_the_workers_with_their_run(tmp_path):
    code = "from bothways.pipeline import workers; print(workers.start(), flush=True); input()"
    owner = python(code, stdin=subprocess.PIPE, env=environment())
    folder = owner.stdout.readline().strip()
    (server,) = psutil.Process(owner.pid).children()
    script = tmp_path / "prepare.py"
    script.write_text("import os, sys, time\nprint(os.getpid(), os.getcwd(), flush=True)\ntime.sleep(int(sys.argv[1]))")

    def job(seconds, **variables):
        command = [sys.executable, ROOT / "scripts" / "handover.py", script, seconds]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        client = subprocess.Popen(command, cwd=tmp_path, env=environment(BOTHWAYS_WORKERS=folder, **variables), **pipes)
        pid, place = client.stdout.readline().split()
        assert Path(place) == tmp_path.resolve()
        return client, int(pid)

    def ended(pid):
        return eventually(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie")

    def done_by(**variables):
        client, pid = job("0", **variables)
        assert client.communicate() == ("", "") and client.returncode == 0
        return pid

    first = done_by()
    assert done_by() == first
    threaded = done_by(POLARS_MAX_THREADS="2")  # which a worker that has loaded Polars could not heed
    assert threaded != first and ended(first) and ended(threaded)
    client, pid = job("never")
    assert client.wait() == 1 and "ValueError" in client.stderr.read() and ended(pid)
    client, pid = job("600")
    assert psutil.Process(pid).ppid() == server.pid
    client.kill()
    assert ended(pid)
    client, pid = job("600")
    psutil.Process(pid).kill()
    assert client.wait() == 1 and "was killed" in client.stderr.read()
    owner.kill()
    assert ended(server.pid) and not Path(folder).exists()
