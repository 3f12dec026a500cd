"""`--sdm conda`: jobs use the environment's packages and no others, and the manifest says so."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from bothways.config.loading import load_config
from bothways.pipeline import fingerprints, workers
from bothways.pipeline.plan import Plan
from support import ROOT
from support.projects import bothways, command, copy_checkout, environment, snakemake, succeeded, write_project

LINE = {"line": {"data": "cars.csv", "formula": "dist ~ speed"}}


def test_the_environment_file_holds_the_pins_itself():
    listed = yaml.safe_load((ROOT / "envs" / "environment.yaml").read_bytes())["dependencies"][-1]["pip"]
    assert listed == (ROOT / "envs" / "requirements.txt").read_text().splitlines()


def test_the_plan_records_the_environments_versions_and_not_the_hosts(tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path, LINE))
    monkeypatch.setattr("importlib.metadata.version", lambda _: "0.0")
    monkeypatch.setattr(fingerprints, "stage_versions", fingerprints.stage_versions.__wrapped__)
    config = load_config(Path("config.yaml"))
    on_host, in_conda = Plan(config, Path()), Plan(config, Path(), in_conda=True)
    text = (ROOT / "envs" / "environment.yaml").read_text()
    recorded = in_conda.provenance["versions"]
    assert f"- python={recorded['python']}\n" in text
    assert f"- numpy=={recorded['numpy']} ; python_full_version < '3.12'\n" in text
    assert not on_host.jobs.keys() & in_conda.jobs.keys()


def test_a_job_finds_bothways_but_nothing_installed_beside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path, LINE))
    site, scripts = tmp_path / "site", tmp_path / "scripts"
    (site / "bothways").mkdir(parents=True)
    (site / "bothways" / "__init__.py").touch()
    (site / "bothways" / "part.py").write_text("import yaml")
    (site / "yaml.py").write_text("raise SystemExit('shadowed')")
    scripts.mkdir()
    shutil.copy(ROOT / "scripts" / "isolated.py", scripts)
    (scripts / "fit.py").write_text("import sys, bothways.part\nprint(bothways.part.__file__, *sys.argv[1:])")
    monkeypatch.setattr(fingerprints, "PACKAGE", site / "bothways")
    monkeypatch.setattr(fingerprints, "SCRIPTS", scripts)
    monkeypatch.setitem(workers.ENVIRONMENT, "PYTHONPATH", str(site))
    variables = environment(site, CONDA_PREFIX=sys.prefix)
    printed = subprocess.check_output(
        f"{workers.command('fit', in_conda=True)} job log", shell=True, env=variables, text=True
    )
    assert printed == f"{site / 'bothways' / 'part.py'} job log\n"


@pytest.mark.conda
@pytest.mark.parametrize("source", ["checkout", "wheel"])
def test_a_real_run(source, tmp_path, tmp_path_factory):
    checkout = copy_checkout(tmp_path / "checkout")
    prefix = tmp_path_factory.getbasetemp() / "conda"
    options = ["--sdm", "conda", "--conda-prefix", prefix]
    if source == "checkout":
        project = write_project(checkout, LINE)
        succeeded(snakemake("--cores", 2, *options, cwd=project))
    else:
        site, project = tmp_path / "site", write_project(tmp_path / "my study", LINE)
        succeeded(command("hatchling", "build", "-t", "wheel", cwd=checkout))
        (wheel,) = (checkout / "dist").glob("*.whl")
        succeeded(command("pip", "install", "--no-deps", "--no-index", "--target", site, wheel, cwd=tmp_path))
        shutil.rmtree(checkout)
        (site / "scipy.py").write_text("raise SystemExit('a job imported a package of the host')")
        succeeded(bothways("run", "--", *options, cwd=project, env=environment(site)))
    assert pd.read_csv(project / "reports" / "estimates.csv").estimate[1] == pytest.approx(3.932409)
    recorded = json.loads((project / "reports" / "manifest.json").read_bytes())["versions"]
    del recorded["bothways"]
    (python,) = prefix.glob("*/bin/python")
    code = (
        "import importlib.metadata as m, platform, sys\nprint(platform.python_version(), *map(m.version, sys.argv[1:]))"
    )
    assert subprocess.check_output([python, "-I", "-c", code, *list(recorded)[1:]], text=True).split() == [
        *recorded.values()
    ]
