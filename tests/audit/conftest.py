import pytest
from audit_helpers import ANALYSES, copied

from bothways.audit.published import open_reports
from bothways.cli.project import open_project
from bothways.cli.recompute import Recomputation
from support.projects import bothways, succeeded, write_project


@pytest.fixture(scope="session")
def tiny(built_once):
    """A project with one exact and one sampled fit, after a run."""
    return built_once("audit-tiny", lambda folder: succeeded(bothways("run", cwd=write_project(folder, ANALYSES))))


@pytest.fixture
def project(tiny, tmp_path):
    """A copy to tamper with."""
    return copied(tiny, tmp_path / "project")


@pytest.fixture(scope="session")
def recomputed(tiny, built_once):
    """The scratch folder of one recomputation of the tiny project."""
    return built_once("audit-recomputed", lambda folder: Recomputation(folder, 1).run(open_project(tiny, None)))


@pytest.fixture
def shared_recomputation(recomputed, monkeypatch):
    """Makes `verify` take that one, for variants of the tiny project with its data and config."""

    def run(recomputation, _):
        return open_reports(copied(Recomputation(recomputed, 1).work, recomputation.work))

    monkeypatch.setattr(Recomputation, "run", run)
