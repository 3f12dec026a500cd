"""bothways among the user's own rules: raw.csv -> clean.csv -> reports/ -> paper.txt."""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import yaml

from bothways import InputError
from bothways.cli.run import project_snakefile
from bothways.config.loading import load_config
from bothways.pipeline.given_config import module_config
from support import ROOT, cars
from support.projects import bothways, command, contents, environment, succeeded

CLEANING = """\
import bothways
configfile: "config.yaml"

wildcard_constraints:
    job="mine"

onsuccess:
    print("my own hook")

rule clean:
    input: "raw.csv"
    output: "clean.csv"
    script: "clean.py"
"""
MODULE = """
module study:
    snakefile: bothways.SNAKEFILE
    config: config
use rule * from study as study_*

rule fit:
    default_target: True
    input: rules.study_all.output
    output: "paper.txt"
    run:  # in a second Snakemake process, as on a cluster
        shell("cp reports/estimates.csv {output}")
"""
SCRIPT = """\
rows = open(snakemake.input[0]).readlines()
open(snakemake.output[0], "w").writelines(rows[: snakemake.config["workflow"]["rows"] + 1])
"""
# Snakemake itself reads this title as 1.5, and the name `no` as false.
CONFIG = """\
title: 1.50
workflow: {rows: 48}
analyses:
  made: {data: clean.csv, formula: dist ~ speed, by: site, fits: {ols: }}
  no: {data: given.csv, formula: dist ~ speed, fits: {ols: }}
"""


def snakemake(*arguments, cwd):
    return command("snakemake", "--cores=2", *arguments, cwd=cwd)


def jobs_of(process):
    return dict(Counter(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):", process.stdout + process.stderr, re.M)))


def write_raw(folder, sites):
    cars().assign(site=[sites[row % len(sites)] for row in range(50)]).to_csv(folder / "raw.csv", index=False)


def write_workflow(folder, rules=MODULE):
    write_raw(folder, "a")
    cars().to_csv(folder / "given.csv", index=False)
    for name, text in {"Snakefile": CLEANING + rules, "clean.py": SCRIPT, "config.yaml": CONFIG}.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def project(built_once, tmp_path):
    def build(folder):
        assert "my own hook" in succeeded(snakemake(cwd=write_workflow(folder))).stdout

    return shutil.copytree(built_once("module", build), tmp_path / "project")


def test_new_raw_data_reach_the_paper_in_one_run_and_refit_only_their_analysis(project):
    assert jobs_of(succeeded(snakemake("--dry-run", cwd=project))) == {}
    write_raw(project, "bc")
    done = jobs_of(succeeded(snakemake("--no-hooks", cwd=project)))
    own = {"study_data": 1, "study_prepare": 2, "study_fit": 2, "study_section": 2, "study_all": 1}
    assert done == {"clean": 1, "fit": 1} | own
    assert set(pd.read_csv(project / "paper.txt").analysis) == {"made[b]", "made[c]", "no"}
    subprocess.run(
        ["shasum", "--algorithm=256", "--check", "--quiet", "results/bothways-published.sha256"],
        cwd=project,
        check=True,
    )


@pytest.mark.slow
def test_cleaning_code_that_gives_the_same_bytes_refits_nothing(project):
    """The user's last rule does run: Snakemake settles that before the bytes are known."""
    receipt = project / "results" / "bothways-published.sha256"
    date = receipt.stat().st_mtime_ns
    (project / "clean.py").write_text(f"# Keeps the first rows.\n{SCRIPT}")
    assert jobs_of(succeeded(bothways("run", cwd=project))) == {"clean": 1, "study_data": 1, "fit": 1}
    assert receipt.stat().st_mtime_ns == date


@pytest.mark.slow
def test_raw_data_with_an_old_date_are_not_overlooked(project):
    write_raw(project, "b")
    os.utime(project / "raw.csv", (1e9, 1e9))
    process = bothways("run", cwd=project)
    assert process.returncode == 2 and "'raw.csv' has changed" in process.stderr.splitlines()[-1]
    succeeded(bothways("run", "--", "--forcerun", "clean", cwd=project))
    assert "made[b]" in (project / "paper.txt").read_text()


@pytest.mark.slow
def test_data_from_input_functions_wildcards_and_the_users_own_checkpoint(tmp_path):
    rules = """
checkpoint choose:
    output: "choice.txt"
    shell: "echo raw.csv > {output}"

rule copy:
    input: lambda _: open(checkpoints.choose.get().output[0]).read().strip()
    output: temp("made/{name}.csv")
    shell: "cp {input} {output}"
"""
    write_workflow(tmp_path, rules + MODULE)
    (tmp_path / "config.yaml").write_text("analyses: {a: {data: made/a.csv, formula: dist ~ 1, fits: {ols: }}}")
    for factor in (1, 2):
        cars().eval(f"dist = {factor} * dist").to_csv(tmp_path / "raw.csv", index=False)
        succeeded(snakemake(cwd=tmp_path))
        assert pd.read_csv(tmp_path / "paper.txt").estimate[0] == pytest.approx(factor * 42.98)


def test_a_missing_raw_file_is_named_though_later_files_exist(project):
    before = contents(project / "reports")
    (project / "raw.csv").unlink()
    process = bothways("run", cwd=project)
    assert process.returncode == 2 and "no file 'raw.csv'" in process.stderr.splitlines()[-1]
    assert contents(project / "reports") == before


@pytest.mark.slow
def test_a_failed_cleaning_rule_keeps_the_report_and_the_next_run_recovers(project):
    before = contents(project / "reports")
    (project / "clean.py").write_text("raise ValueError('no such column')")
    process = bothways("run", cwd=project)
    assert process.returncode == 1 and re.search(r"Error in rule clean:(\n    .*)*clean\.csv", process.stderr)
    assert contents(project / "reports") == before
    (project / "clean.py").write_text(SCRIPT)
    assert jobs_of(succeeded(snakemake(cwd=project))) == {"clean": 1, "study_data": 1, "fit": 1}


@pytest.mark.slow
@pytest.mark.parametrize("triggers", [[], ["--rerun-triggers", "mtime"]])
def test_data_with_an_old_date_and_an_edited_report_reach_the_paper(project, triggers):
    stamp, before = (project / "given.csv").stat(), (project / "paper.txt").read_text()
    cars().eval("dist = 2 * dist").to_csv(project / "given.csv", index=False)
    os.utime(project / "given.csv", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert jobs_of(succeeded(snakemake(*triggers, cwd=project)))["study_fit"] == 1
    after = (project / "paper.txt").read_text()
    assert after != before
    (project / "reports" / "estimates.csv").write_text("my edit")
    assert jobs_of(succeeded(snakemake(*triggers, cwd=project))) == {"study_all": 1, "fit": 1}
    assert (project / "paper.txt").read_text() == after
    assert jobs_of(succeeded(snakemake(*triggers, cwd=project))) == {}


@pytest.mark.slow
def test_forceall_lint_and_report(project):
    before = contents(project / "reports")
    done = jobs_of(succeeded(snakemake("--forceall", cwd=project)))
    own = {"study_data": 1, "study_prepare": 2, "study_fit": 2, "study_section": 2, "study_all": 1}
    assert done == {"clean": 1, "fit": 1} | own and contents(project / "reports") == before
    assert set(re.findall(r"Lints for \w+ (\S+)", snakemake("--lint", cwd=project).stderr)) == {"clean", "fit"}
    succeeded(snakemake("--report", "account.html", cwd=project))
    assert all(f'"{rule}"' in (project / "account.html").read_text() for rule in ("clean", "study_fit"))


@pytest.mark.slow
def test_module_include_and_the_packaged_snakefile_give_the_same_bytes(project, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    write_workflow(other, "\ninclude: bothways.SNAKEFILE\n")
    assert jobs_of(succeeded(snakemake("--dry-run", "all", cwd=other))) == {"clean": 1, "data": 1, "all": 1}
    assert not (other / "results").exists()
    succeeded(snakemake("all", cwd=other))
    assert contents(other / "reports") == contents(project / "reports")
    (other / "Snakefile").unlink()
    for folder in ("results", "reports"):
        shutil.rmtree(other / folder)
    succeeded(bothways("run", cwd=other))
    assert contents(other / "reports") == contents(project / "reports")


def test_a_second_run_is_refused_before_it_cleans(project):
    (project / "clean.csv").unlink()
    code = "import fcntl, os; fcntl.flock(os.open('results', os.O_RDONLY), fcntl.LOCK_EX); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=project, env=environment(), **pipes) as holder:
        holder.stdout.readline()
        process = bothways("run", cwd=project)
        holder.communicate(b"\n")
    assert process.returncode == 1 and "another run is working" in process.stderr.splitlines()[-1]
    assert not (project / "clean.csv").exists()


def test_the_config_is_read_as_typed_with_the_snakefiles_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("settings", "config.yaml")
    path.parent.mkdir()
    path.write_text(CONFIG)
    config, folder = module_config(yaml.safe_load(CONFIG) | {"seed": 7}, [path], {})
    assert (config.title, list(config.analyses), config.seed, folder) == ("1.50", ["made", "no"], 7, path.parent)
    assert config.model_dump() == load_config(path, {"seed": 7}).model_dump()
    assert "workflow" not in config.model_dump()
    path.write_text("samples: [1]\nstudy:\n" + "".join(f"  {line}\n" for line in CONFIG.splitlines()))
    assert module_config(yaml.safe_load(path.read_text())["study"], [path], {})[0].title == "1.50"
    with pytest.raises(InputError, match=r"Did you mean 'seed'.* go under `workflow`"):
        module_config(yaml.safe_load(CONFIG) | {"sede": 7}, [], {})


def test_only_a_snakefile_that_uses_the_module_is_run(tmp_path):
    (tmp_path / "Snakefile").write_text(f"{CLEANING}# snakefile: bothways.SNAKEFILE\n")
    assert project_snakefile(tmp_path) is None and project_snakefile(ROOT) is None
    assert project_snakefile(write_workflow(tmp_path)) == tmp_path / "Snakefile"
