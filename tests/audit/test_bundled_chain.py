"""A project whose data are made in two steps: bundled, verified elsewhere, and edited at each link."""

import hashlib
import json
import os
import shutil
import sys
from zipfile import ZipFile

import polars as pl
import pytest
from audit_helpers import cli

from bothways.audit.chain import recorded_chain
from bothways.audit.outcome import Outcome, State
from bothways.cli.bundled_chain import with_raw_settled
from bothways.cli.project import as_folder
from bothways.cli.rebuild import open_and_rebuild, open_without_rebuilding
from support import CARS
from support.projects import bothways, command, contents, succeeded, write_project

SNAKEFILE = """import bothways
configfile: "config.yaml"
include: "rules/cleaning.smk"

module study:
    snakefile: bothways.SNAKEFILE
    config: config
use rule * from study as study_*

rule paper:
    default_target: True
    input: rules.study_all.output, "draft.txt"
"""
RULES = """rule select:
    input: "raw/cars 1.csv", "select.sh"
    output: "work/fast.csv"
    shell: "sh select.sh {input[0]:q} > {output}"

rule clean:
    input: "work/fast.csv"
    output: "clean.csv"
    script: "../clean.py"
"""
IN_FOLDERS = """import bothways
configfile: "config/config.yaml"
WAVES = open("waves.txt").read().split()

rule wave:
    input: "raw/{wave}.csv"
    output: temp("parts/{wave}.csv")
    script: "scripts/take.py"

rule join:
    input: expand("parts/{wave}.csv", wave=WAVES)
    output: "made/all.csv"
    shell: "cat {input} > {output}"

module study:
    snakefile: bothways.SNAKEFILE
    config: config
use rule * from study as study_*
"""
CLEAN = """import yaml
lines = open(snakemake.input[0]).readlines()
open(snakemake.output[0], "w").writelines(lines[:-1])
"""
RAW, MIDDLE = "raw/cars 1.csv", "work/fast.csv"
CODE = {"Snakefile": SNAKEFILE, "rules/cleaning.smk": RULES, "clean.py": CLEAN, "select.sh": 'sed 2,3d "$1"\n'}


def build(folder):
    project = folder / "project"
    write_project(project, {"cars": {"data": "clean.csv", "formula": "dist ~ speed", "fits": {"ols": None}}})
    for name, text in (CODE | {RAW: CARS.read_text(), "draft.txt": "private", "raw/other.csv": "private"}).items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    succeeded(bothways("run", cwd=project))
    status, output = cli("bundle", project, "-o", folder / "bundle.zip", "--with-raw")
    assert status == 0 and RAW in output, output


@pytest.fixture(scope="session")
def built(built_once):
    return built_once("chain", build)


@pytest.fixture
def own(built, tmp_path):
    return shutil.copytree(built / "project", tmp_path / "own")


@pytest.fixture
def unpacked(built, tmp_path):
    return as_folder(built / "bundle.zip", tmp_path / "unpacked")


def edit(folder, name, old, new, rehash=False):
    before = (folder / name).read_bytes()
    assert old.encode() in before
    after = before.replace(old.encode(), new.encode(), 1)
    (folder / name).write_bytes(after)
    for listing in ("chain.json", "ro-crate-metadata.json") if rehash else ():
        edit(folder, listing, hashlib.sha256(before).hexdigest(), hashlib.sha256(after).hexdigest())


def rebuilt(folder, tmp_path, supplied=(), sealed=True):
    (tmp_path / "scratch").mkdir()
    return open_and_rebuild(folder, None, supplied, sealed, tmp_path / "scratch", 1)


def test_a_bundle_holds_the_chain_and_nothing_else(built, unpacked):
    files = contents(unpacked)
    ours = {"config.yaml", "README.md", "requirements.txt", "chain.json", "ro-crate-metadata.json"}
    assert {name for name in files if not name.startswith(("reports/", "extracts/"))} == {*CODE, RAW, MIDDLE, *ours}
    chain = json.loads(files["chain.json"])
    assert [(step["rule"], step["code"]) for step in chain["steps"]] == [
        ("select", ["select.sh"]),
        ("clean", ["clean.py"]),
    ]
    assert set(chain["software"]) == {"PyYAML"}
    for name in (*CODE, RAW, MIDDLE):
        assert hashlib.sha256((built / "project" / name).read_bytes()).hexdigest() in files["README.md"].decode()
    assert not any(str(built).encode() in content for content in files.values())


def test_the_whole_chain_verifies_elsewhere(built):
    status, output = cli("verify", built / "bundle.zip", "--rebuild")
    assert status == 0 and "clean.csv was rebuilt from raw/cars 1.csv alone" in output, output


def test_no_code_runs_unless_asked(unpacked, own, tmp_path):
    mark = tmp_path / "ran"
    for folder, sealed in ((unpacked, True), (own, False)):
        edit(folder, "Snakefile", "import bothways", f"import bothways; open({str(mark)!r}, 'w')", rehash=sealed)
        assert open_without_rebuilding(folder, None, [], sealed).link.state is State.UNCHECKED
    assert not mark.exists()


@pytest.mark.parametrize("name", [*CODE, RAW, MIDDLE, "config.yaml"])
def test_an_edit_is_named_by_its_hash(unpacked, name):
    edit(unpacked, name, "\n", " \n")
    found = open_without_rebuilding(unpacked, None, [], True)
    assert found.link.state is State.BROKEN and [problem.partition(" has ")[0] for problem in found.problems] == [name]


@pytest.mark.parametrize(
    "name, old, new",
    [
        (RAW, "10,18", "10,19"),
        pytest.param(MIDDLE, "10,18", "10,19", marks=pytest.mark.slow),
        pytest.param("clean.py", ":-1", ":-2", marks=pytest.mark.slow),
        pytest.param("rules/cleaning.smk", "sh select.sh", "cat", marks=pytest.mark.slow),
    ],
)
def test_a_rebuild_catches_an_edit_whose_hashes_were_rewritten(unpacked, tmp_path, name, old, new):
    edit(unpacked, name, old, new, rehash=True)
    found = rebuilt(unpacked, tmp_path)
    assert found.link.state is State.BROKEN and name in found.problems[0]


@pytest.mark.slow
def test_a_rebuild_catches_an_edited_extract(unpacked, tmp_path):
    rows = unpacked / "extracts/1/rows.parquet"
    pl.read_parquet(rows).with_columns(pl.col("dist") + 1).write_parquet(rows)
    assert "extracts/" in rebuilt(unpacked, tmp_path).problems[0]


@pytest.mark.slow
def test_other_bytes_with_the_same_rows_pass(unpacked, tmp_path):
    edit(unpacked, "clean.py", '"w")', '"w", newline="\\r\\n")', rehash=True)
    found = rebuilt(unpacked, tmp_path)
    assert found.link.state is State.HOLDS and "bytes differ" in found.link.detail
    outcome = Outcome("verify", [], [], {}, {})
    assert found.added_to(outcome, strict=False).passed and not found.added_to(outcome, strict=True).passed


@pytest.mark.slow
def test_a_workflow_in_folders_with_wildcards_and_temporary_files(tmp_path):
    own = tmp_path / "own"
    write_project(own / "config", {"cars": {"data": "../made/all.csv", "formula": "dist ~ 1", "fits": {"ols": None}}})
    files = {
        "workflow/Snakefile": IN_FOLDERS,
        "workflow/scripts/take.py": "import shutil\nshutil.copyfile(snakemake.input[0], snakemake.output[0])\n",
        "waves.txt": "a",
        "raw/a.csv": CARS.read_text(),
    }
    for name, text in files.items():
        (own / name).parent.mkdir(parents=True, exist_ok=True)
        (own / name).write_text(text)
    succeeded(command("snakemake", "--cores", 1, "study_all", cwd=own))
    status, output = cli("bundle", own, "-o", tmp_path / "a.zip", "--with-raw", "--config", own / "config/config.yaml")
    assert status == 0, output
    assert set(recorded_chain(as_folder(tmp_path / "a.zip", tmp_path / "out")).files) == {*files, "config/config.yaml"}
    status, output = cli("verify", tmp_path / "a.zip", "--rebuild")
    assert status == 0 and "made/all.csv was rebuilt" in output, output


@pytest.mark.slow
def test_a_fresh_checkout_is_rebuilt_and_left_alone(own, tmp_path):
    for name in ("work", "results", "logs", ".snakemake"):
        shutil.rmtree(own / name)
    (own / "clean.csv").unlink()
    before = contents(own)
    status, output = cli("verify", own, "--rebuild")
    assert status == 0 and "was rebuilt" in output, output
    assert contents(own) == before
    edit(own, "clean.py", ":-1", ":-2")
    assert "clean.py" in rebuilt(own, tmp_path, sealed=False).problems[0]


@pytest.mark.slow
def test_a_failed_rule_is_named(own):
    edit(own, "clean.py", "import yaml", "raise ValueError('no such wave')")
    before = contents(own)
    status, output = cli("verify", own, "--rebuild")
    assert status == 2 and "clean.py" in output and "no such wave" in output, output
    assert contents(own) == before


@pytest.mark.parametrize("answer", [True, False])
def test_a_terminal_is_asked(unpacked, monkeypatch, capsys, answer):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda _, default: answer or default)
    chain = with_raw_settled(recorded_chain(unpacked), unpacked, None)
    assert chain.withheld == ([] if answer else [RAW, MIDDLE]) and RAW in capsys.readouterr().out


@pytest.mark.slow
def test_raw_inputs_need_the_users_word_and_can_be_withheld(own, tmp_path):
    bundle = tmp_path / "a.zip"
    status, output = cli("bundle", own, "-o", bundle)
    assert status == 2 and RAW in output and MIDDLE in output and not bundle.exists()
    assert cli("bundle", own, "-o", bundle, "--without-raw")[0] == 0
    with ZipFile(bundle) as archive:
        assert {RAW, MIDDLE}.isdisjoint(archive.namelist()) and b"withheld" in archive.read("README.md")
    status, output = cli("verify", bundle, "--rebuild")
    assert status == 2 and RAW in output
    assert rebuilt(as_folder(bundle, tmp_path / "unpacked"), tmp_path, [own / "raw"]).link.state is State.HOLDS


@pytest.mark.slow
def test_the_bytes_repeat_in_another_folder(built, own, tmp_path):
    assert cli("bundle", own, "-o", tmp_path / "a.zip", "--with-raw")[0] == 0
    assert (tmp_path / "a.zip").read_bytes() == (built / "bundle.zip").read_bytes()


def refused(own, tmp_path):
    before = contents(own / "reports")
    status, output = cli("bundle", own, "-o", tmp_path / "a.zip", "--with-raw")
    assert status == 2 and not (tmp_path / "a.zip").exists() and contents(own / "reports") == before, output
    return output


@pytest.mark.slow
@pytest.mark.parametrize("name", [RAW, MIDDLE, "clean.py", "select.sh", "rules/cleaning.smk", "clean.csv"])
def test_a_missing_file_is_named(own, tmp_path, name):
    (own / name).unlink()
    assert name in refused(own, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name, old, new", [(RAW, "10,18", "10,19"), ("clean.py", ":-1", ":-2")])
@pytest.mark.parametrize("backdated", [False, True])
def test_a_changed_file_is_named(own, tmp_path, name, old, new, backdated):
    edit(own, name, old, new)
    if backdated:
        os.utime(own / name, (1e9, 1e9))
    assert name in refused(own, tmp_path)


@pytest.mark.slow
def test_a_path_of_this_machine_is_refused(own, tmp_path):
    edit(own, "clean.py", "import yaml", f"# {own}/notes.txt")
    assert "'clean.py' holds a path of this machine" in refused(own, tmp_path)
