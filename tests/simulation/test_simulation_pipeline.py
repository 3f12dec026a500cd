"""The batches as Snakemake jobs, and simulation.csv under `verify` and `diff`."""

import csv
import json
import shutil
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pytest

from bothways.audit.compare import Standard, Verdict, compare_tables
from bothways.audit.published import open_reports, parse_tables
from bothways.cli.diff import diff_reports
from bothways.cli.recompute import Recomputation
from bothways.cli.verify import judge
from bothways.config.loading import load_config
from bothways.coverage.simulation import performance
from bothways.pipeline.files import PUBLICATION
from bothways.pipeline.fingerprints import SCRIPTS
from bothways.pipeline.plan import Plan
from bothways.results import Estimate
from bothways.results.simulation import Simulation
from bothways.results.tables import SIMULATION, simulation_file
from bothways.serial import file_digest
from support.projects import bothways, contents, succeeded, write_project

ANALYSIS = {"data": "cars.csv", "formula": "dist ~ speed", "fits": {"ols": None}, "simulate": 60}


@pytest.fixture(scope="module")
def project(built_once):
    """In `work`, where a Recomputation has its own run."""

    def build(folder):
        succeeded(bothways("run", "--cores", 2, cwd=write_project(folder / "work", {"cars": ANALYSIS})))

    return built_once("simulation", build) / "work"


def claim_another_machine(reports):
    manifest = json.loads((reports / "manifest.json").read_bytes())
    manifest["machine"] = {"platform": "another"}
    manifest["outputs"] = {name: file_digest(reports / name) for name in manifest["outputs"]}
    (reports / "manifest.json").write_text(json.dumps(manifest))


def run_jobs(stage, jobs, folder):
    for job in jobs:
        subprocess.run([sys.executable, "-P", SCRIPTS / f"{stage}.py", job, f"{job}.log"], cwd=folder, check=True)


def verdict(project, reports, tmp_path):
    shutil.copytree(project, tmp_path / "scratch" / "work")
    return judge(open_reports(reports), open_reports(project), Recomputation(tmp_path / "scratch", 1))


def test_one_core_gives_the_same_bytes(project, tmp_path):
    other = shutil.copytree(
        project,
        tmp_path / "other",
        ignore=shutil.ignore_patterns("reports", "*.npy", "*.simul*", "report-*", "*.section.*"),
    )
    succeeded(bothways("run", "--cores", 1, cwd=other))
    assert len(list(other.glob("results/*.batch.npy"))) == 2
    assert contents(other / "reports") == contents(project / "reports")
    assert any(name.endswith("do-the-intervals-work.svg") for name in contents(other / "reports"))


def test_a_larger_simulation_keeps_the_fits_and_the_full_batches(tmp_path):
    def jobs(datasets):
        with chdir(write_project(tmp_path, {"cars": ANALYSIS | {"simulate": datasets}})):
            return set(Plan(load_config(tmp_path / "config.yaml"), tmp_path).stages.items())

    assert sorted(stage for _, stage in jobs(120) & jobs(200)) == ["fit", "prepare", "simulate", "simulate"]


@pytest.mark.slow
def test_other_data_sets_pass_verify_and_diff(project, tmp_path):
    """As from a machine whose generator gives other numbers."""
    other = shutil.copytree(project, tmp_path / "other")
    with chdir(other):
        plan = Plan(load_config(other / "config.yaml"), other)
    for stage in ("simulate", "tally", "section", "render"):
        jobs = [job for job, own in plan.stages.items() if own == stage]
        for path in (other / "results" / f"{job}.job.json" for job in jobs if stage == "simulate"):
            path.write_text(json.dumps(json.loads(path.read_bytes()) | {"seed": 2}))
        run_jobs(stage, jobs, other)
    run_jobs("publish", [PUBLICATION], other)
    claim_another_machine(other / "reports")
    outcome = verdict(project, other, tmp_path)
    assert outcome.passed and outcome.pages_checked and outcome.counts[Verdict.MONTE_CARLO] > 30
    assert diff_reports(other, project).passed


def test_a_slightly_better_coverage_is_caught_where_the_data_sets_were_the_same(project, tmp_path):
    reports = shutil.copytree(project / "reports", tmp_path / "reports")
    with (reports / SIMULATION).open(newline="") as file:
        rows = list(csv.DictReader(file))
    row = min(rows, key=lambda row: float(row["coverage"]))
    row["coverage"] = repr(float(row["coverage"]) + 1 / 60)
    with (reports / SIMULATION).open("w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    claim_another_machine(reports)
    assert [(n.table, n.column) for n in verdict(project, reports, tmp_path).changed] == [(SIMULATION, "coverage")]


def test_an_edited_table_file_is_caught(project, tmp_path):
    reports = shutil.copytree(project / "reports", tmp_path / "reports")
    (path,) = reports.glob("tables/cars--do-the-intervals-work.tex")
    path.write_text(path.read_text().replace("3.932", "3.832"))
    claim_another_machine(reports)
    (problem,) = verdict(project, reports, tmp_path).problems
    assert path.name in problem and "3.832" in problem


def test_a_figure_under_another_name_is_caught(project, tmp_path):
    reports = shutil.copytree(project / "reports", tmp_path / "reports")
    path = min(reports.glob("figures/cars--*"))
    path.rename(path.with_name("1-99-other.svg"))
    (reports / "manifest.json").write_text((reports / "manifest.json").read_text().replace(path.name, "1-99-other.svg"))
    claim_another_machine(reports)
    missing, extra = verdict(project, reports, tmp_path).problems
    assert f"does not list figures/{path.name}" in missing and "1-99-other.svg, which this run does not make" in extra


def tables(rng, datasets, shift=0.0):
    """Twenty terms, some with skewed errors."""
    errors = (rng.standard_normal(datasets) if i % 2 else rng.gamma(4, 0.5, datasets) - 2 for i in range(20))
    results = ((e + shift)[:, None] + np.outer(rng.uniform(1.7, 2.3, datasets), [0, -1, 1]) for e in errors)
    rows = (performance("f", Estimate("coefficient", "", f"x{i}", 0.0), 9, found) for i, found in enumerate(results))
    return parse_tables(simulation_file({"a": Simulation(datasets, "f", (9,), tuple(rows))}))


def changed(old, new, standard):
    numbers = compare_tables(old, new, {"analyses": {}, "level": 0.95}, standard)
    return [number.column for number in numbers if number.verdict is Verdict.CHANGED]


@pytest.mark.parametrize("standard", [Standard.AUDIT, Standard.PEERS])
def test_chance_seldom_counts_as_change_and_a_shift_does(standard):
    rng = np.random.default_rng(1)
    # At the promised rate of 1%, six or more of 100 has a chance of 1 in 2,000.
    assert sum(bool(changed(tables(rng, n), tables(rng, n), standard)) for n in (20, 200) * 50) < 6
    found = changed(tables(rng, 1000, shift=1.0), tables(rng, 1000), standard)
    assert found.count("bias") == 20 and "coverage" in found
