import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from private_cluster import private_cluster

from support.projects import command, contents, copy_checkout, environment, snakemake, succeeded, write_project

pytestmark = pytest.mark.slurm

LINE = {"data": "cars.csv", "formula": "dist ~ speed", "fits": {"ols": None}}
ANALYSES = {
    "line": LINE | {"fits": {"ols": None, "gibbs": None}, "simulate": 60},
    "logistic": {"data": "cars.csv", "formula": "I(dist > 40) ~ speed", "family": "binomial"},
}
# Each job reads the Snakefile again, and must come to the same config, through two shells.
CONFIG = ["--configfile", "other.yaml", "--config", "seed=2", "title=The cost in $US"]
PROFILE = ["--profile", "profiles/slurm"]
WORKFLOW = """\
import bothways
configfile: "config.yaml"

rule clean:
    input: "cars.csv"
    output: "clean.csv"
    resources: mem_mb=200, runtime=5
    shell: "head -41 {input} > {output}"

module study:
    snakefile: bothways.SNAKEFILE
    config: config
use rule * from study as study_*

rule paper:
    default_target: True
    input: rules.study_all.output
    output: "paper.txt"
    resources: mem_mb=200, runtime=5
    shell: "cp reports/estimates.csv {output}"
"""


class Request(NamedTuple):
    cpus: int
    memory_mb: int
    minutes: int


class Run(NamedTuple):
    folder: Path
    log: str


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with private_cluster(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = with_other_config(copy_checkout(tmp_path_factory.mktemp("local")), ANALYSES)
    return Run(folder, succeeded(snakemake("--cores", 2, *CONFIG, cwd=folder)).stderr)


@pytest.fixture(scope="module")
def on_slurm(cluster, tmp_path_factory):
    folder = with_other_config(copy_checkout(tmp_path_factory.mktemp("slurm")), ANALYSES)
    return Run(folder, succeeded(submit(cluster, folder)).stderr)


def with_other_config(folder, analyses):
    """config.yaml is left broken, so that a job which reads it fails."""
    (write_project(folder, analyses) / "config.yaml").rename(folder / "other.yaml")
    (folder / "config.yaml").write_text("not this one")
    return folder


def submit(cluster, checkout):
    return cluster.python("snakemake", *PROFILE, *CONFIG, cwd=checkout, env=environment(checkout))


def accounted(cluster, folder):
    """The comment, state and request of each job that Slurm ran in a folder."""
    fields = "--format=WorkDir,Comment,State,AllocCPUS,ReqMem,TimelimitRaw"
    table = succeeded(cluster.run("sacct", "-XnP", "--noconvert", "--starttime=now-1days", fields)).stdout
    return [
        (comment, state, Request(int(cpus), int(memory.removesuffix("M")), int(minutes)))
        for place, comment, state, cpus, memory, minutes in (line.split("|") for line in table.splitlines())
        if place == str(folder)
    ]


def asked_by_rules(log):
    """What Snakemake printed for each job but `all`, under the comment that the plugin gives that job."""
    asked = {}
    for rule, body in re.findall(r"^(?:local)?rule (?!all:)(\w+):\n((?:    .*\n)+)", log, re.MULTILINE):
        found = {"threads": 1} | dict(re.findall(r"\b(job(?==)|threads|mem_mb|runtime)(?:=|: )([\w-]+)", body))
        comment = f"rule_{rule}_wildcards_{found['job']}" if "job" in found else f"rule_{rule}"
        asked[comment] = Request(int(found["threads"]), int(found["mem_mb"]), int(found["runtime"]))
    return asked


def test_the_cluster_has_no_network_but_loopback(cluster):
    interfaces = json.loads(cluster.run("ip", "-json", "address", "show", "up").stdout)
    assert [interface["ifname"] for interface in interfaces] == ["lo"]
    listening = set(re.findall(r'users:\(\("(\w+)"', cluster.run("ss", "-ltnp").stdout))
    assert listening == {"mariadbd", "slurmdbd", "slurmctld", "slurmd"}


def test_the_reports_are_byte_identical_to_a_local_runs(on_slurm, local):
    found, expected = contents(on_slurm.folder / "reports"), contents(local.folder / "reports")
    assert found.keys() == expected.keys() >= {"report.html", "report.pdf", "manifest.json", "simulation.csv"}
    assert [name for name in expected if found[name] != expected[name]] == []
    assert b"cost in $US" in found["report.html"]


def test_slurm_ran_each_job_once_with_what_its_rule_asks_for(cluster, on_slurm, local):
    asked = asked_by_rules(on_slurm.log)
    assert asked_by_rules(local.log).items() < asked.items()  # on one machine, `all` renders
    assert {comment.split("_")[1] for comment in asked} >= {"prepare", "fit", "simulate", "tally", "section", "render"}
    expected = [(comment, "COMPLETED", request) for comment, request in asked.items()]
    assert sorted(accounted(cluster, on_slurm.folder)) == sorted(expected)


def test_a_second_run_does_nothing(cluster, on_slurm):
    jobs = accounted(cluster, on_slurm.folder)
    assert "Nothing to be done" in succeeded(submit(cluster, on_slurm.folder)).stderr
    assert accounted(cluster, on_slurm.folder) == jobs


def test_a_bad_formula_ends_with_our_message_and_status_after_a_larger_retry(cluster, tmp_path):
    with_other_config(copy_checkout(tmp_path), {"line": LINE | {"formula": "dist ~ sped"}})
    process = cluster.python("bothways", "run", "other.yaml", "--", *PROFILE, cwd=tmp_path, env=environment(tmp_path))
    assert process.returncode == 2 and "Did you mean 'speed'" in process.stderr.splitlines()[-1]
    _, states, (first, second) = zip(*accounted(cluster, tmp_path), strict=True)
    assert states == ("FAILED", "FAILED") and second == Request(first.cpus, 2 * first.memory_mb, 2 * first.minutes)


def test_the_users_rules_and_the_module_run_together(cluster, tmp_path):
    write_project(tmp_path, {"line": LINE | {"data": "clean.csv"}})
    (tmp_path / "Snakefile").write_text(WORKFLOW)
    for _ in range(2):
        succeeded(cluster.python("bothways", "run", "--", *PROFILE, cwd=tmp_path, env=environment()))
        rules = sorted(comment.partition("_wildcards")[0] for comment, _, _ in accounted(cluster, tmp_path))
        own = [f"rule_study_{rule}" for rule in ("fit", "prepare", "render", "section")]
        assert rules == ["rule_clean", "rule_paper", *own]
    assert (tmp_path / "paper.txt").read_bytes() == (tmp_path / "reports" / "estimates.csv").read_bytes()


def test_an_installed_package_brings_the_profile(cluster, tmp_path):
    checkout, site = copy_checkout(tmp_path / "checkout"), tmp_path / "site"
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    succeeded(command("pip", "install", *options, checkout, cwd=tmp_path))
    project = with_other_config(tmp_path / "my study", {"line": LINE})
    (project / "yaml.py").write_text("raise SystemExit('a job imported from the project')")
    arguments = ["run", "my study/other.yaml", "--", *PROFILE]
    succeeded(cluster.python("bothways", *arguments, cwd=tmp_path, env=environment(site)))
    assert {state for _, state, _ in accounted(cluster, project)} == {"COMPLETED"}
    assert (project / "reports" / "report.pdf").exists()
