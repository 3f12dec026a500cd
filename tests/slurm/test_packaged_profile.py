"""These need no cluster."""

import pytest

from bothways import InputError
from bothways.cli import run
from support import ROOT

PACKAGED = ROOT / "profiles" / "slurm"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["-n", "--profile", "profiles/slurm"], ["-n", "--profile", str(PACKAGED)]),
        (["--profile=./profiles/slurm/"], [f"--profile={PACKAGED}"]),
        (["--profile", "slurm"], ["--profile", "slurm"]),
        (["profiles/slurm", "--profile"], ["profiles/slurm", "--profile"]),
    ],
)
def test_only_our_profiles_name_is_replaced(given, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "find_spec", lambda _: True)
    assert run.with_packaged_profile(given, tmp_path) == expected


def test_the_projects_own_profile_comes_first(tmp_path):
    (tmp_path / "profiles" / "slurm").mkdir(parents=True)
    assert run.with_packaged_profile(["--profile=profiles/slurm"], tmp_path) == ["--profile=profiles/slurm"]


def test_a_missing_plugin_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "find_spec", lambda _: None)
    with pytest.raises(InputError, match="pip install snakemake-executor-plugin-slurm"):
        run.with_packaged_profile(["--profile", "profiles/slurm"], tmp_path)
