"""examples/workflow from its raw file to its manuscript, its bundle and its CI job, all from the installed wheel."""

import csv
import shutil
import subprocess
from zipfile import ZipFile

import pytest
from audit_helpers import cli, rehash

from bothways.audit.published import open_reports
from bothways.cli.recompute import Recomputation
from support import ROOT
from support.ci import replay
from support.projects import bothways, commit_all, contents, environment, paper_text, succeeded

VERIFY = "Verify the committed report"
EDITS = {
    "raw/penguins.csv": (",181,3750,MALE", ",181,4750,MALE"),
    "clean.py": ("penguins.dropna()", "penguins.dropna().query('mass > 3000')"),
    "clean/penguins.csv": ("Male,3750", "Male,4750"),
    "config.yaml": ("sex * species", "sex + species"),
    "reports/tables/main.md": ("668 (601", "868 (601"),
    "reports/report.html": ("higher by 668", "higher by 868"),
}


@pytest.fixture(scope="session")
def study(built_once, installed_wheel):
    """The example after a run, committed with the files that `init` adds for Git, and its bundle."""

    def build(folder):
        project, env = folder / "study", environment(installed_wheel)
        succeeded(bothways("init", "started", "--workflow", cwd=folder, env=env))
        made = shutil.ignore_patterns("reports", "results", "logs", "clean", "paper.pdf", ".snakemake")
        shutil.copytree(ROOT / "examples" / "workflow", project, ignore=made)
        for name in (".github", ".gitignore", ".gitattributes"):
            (folder / "started" / name).rename(project / name)
        succeeded(bothways("run", cwd=project, env=env))
        commit_all(project)
        succeeded(bothways("bundle", "study", "-o", "study.zip", "--with-raw", "--no-rebuild", cwd=folder, env=env))

    return built_once("whole-chain", build)


@pytest.fixture
def checkout(study, tmp_path):
    subprocess.run(["git", "clone", "-q", study / "study", tmp_path / "checkout"], check=True)
    assert not (tmp_path / "checkout" / "results").exists()
    return tmp_path / "checkout"


@pytest.fixture
def unpacked(study, tmp_path):
    shutil.unpack_archive(study / "study.zip", tmp_path / "unpacked")
    return tmp_path / "unpacked"


def packed(folder):
    with ZipFile(folder.with_suffix(".zip"), "w") as archive:
        for name, content in contents(folder).items():
            archive.writestr(name, content)
    return folder.with_suffix(".zip")


def edit(folder, name):
    old, new = EDITS[name]
    text = (folder / name).read_text(encoding="utf-8")
    assert old in text
    (folder / name).write_text(text.replace(old, new, 1), encoding="utf-8")


def test_the_manuscript_has_the_numbers_of_r(study):
    """lm(body_mass_g ~ sex * species) and emmeans, on the data as the palmerpenguins package has cleaned them."""
    with (study / "study" / "reports" / "estimates.csv").open(encoding="utf-8") as file:
        row = next(row for row in csv.DictReader(file) if (row["fit"], row["term"]) == ("ols", "sex[Male]"))
    found = [float(row[column]) for column in ("estimate", "lower", "upper")]
    assert found == pytest.approx([674.6575342, 573.9113591, 775.4037094])
    text = paper_text(study / "study")
    assert "kept 333 records" in text and "805 (693 to 917) among gentoos" in text
    assert "Male × Chinstrap −263 (−442 to −84)" in text


@pytest.mark.slow
def test_the_bundle_is_verified_in_another_folder(study, installed_wheel, tmp_path):
    shutil.copy(study / "study.zip", tmp_path)
    done = succeeded(bothways("verify", "study.zip", "--rebuild", cwd=tmp_path, env=environment(installed_wheel)))
    assert "clean/penguins.csv was rebuilt from raw/penguins.csv" in " ".join(done.stdout.split())


@pytest.mark.slow
def test_the_job_passes_in_a_fresh_checkout_on_another_machine(checkout, installed_wheel):
    failed, summary = replay(checkout, installed_wheel, OPENBLAS_CORETYPE="Nehalem")
    assert failed is None, summary
    assert "kept 333 records" in paper_text(checkout)


@pytest.mark.parametrize("name", ["raw/penguins.csv", "clean.py", "reports/tables/main.md", "reports/report.html"])
def test_an_edit_to_a_bundle_is_caught(name, study, unpacked, monkeypatch):
    """None of these reaches the refit, whose result the honest bundle has shown to be the study's own report."""
    monkeypatch.setattr(Recomputation, "run", lambda *_: open_reports(study / "study"))
    assert cli("verify", packed(unpacked))[0] == 0
    edit(unpacked, name)
    rehash(unpacked / "reports")
    status, verdict = cli("verify", packed(unpacked))
    assert status == 1 and name.removeprefix("reports/") in verdict


def test_edits_to_the_cleaned_data_and_the_config_are_each_named(checkout):
    edit(checkout, "clean/penguins.csv")
    edit(checkout, "config.yaml")
    status, verdict = cli("verify", checkout)
    assert status == 1 and "clean/penguins.csv" in verdict and "sex + species" in verdict


@pytest.mark.slow
def test_the_job_fails_for_a_changed_script_and_names_each_other_fault(checkout, installed_wheel):
    edit(checkout, "clean.py")
    edit(checkout, "reports/tables/main.md")
    (checkout / "reports" / "tables" / "better.md").write_text("868")
    failed, summary = replay(checkout, installed_wheel)
    assert failed == VERIFY
    assert "clean.py" in summary and "tables/main.md" in summary and "tables/better.md" in summary


@pytest.mark.slow
@pytest.mark.parametrize("fault", [*EDITS, "seed", "deleted", "added"])
def test_the_job_fails_for_each_fault_alone(fault, checkout, installed_wheel):
    if fault == "seed":
        with (checkout / "config.yaml").open("a") as config:
            config.write("seed: 2\n")
    elif fault == "deleted":
        (checkout / "reports" / "figures" / "mass--residuals.svg").unlink()
    elif fault == "added":
        (checkout / "reports" / "tables" / "better.md").write_text("868")
    else:
        edit(checkout, fault)
        rehash(checkout / "reports")
    failed, summary = replay(checkout, installed_wheel, OPENBLAS_CORETYPE="Nehalem")
    assert failed == VERIFY and "NOT verified" in summary
