import pytest
from audit_helpers import ANALYSES, copied

from support.projects import bothways, succeeded, write_project


@pytest.fixture(scope="session")
def tiny(built_once):
    """A project with one exact and one sampled fit, after a run."""
    return built_once("audit-tiny", lambda folder: succeeded(bothways("run", cwd=write_project(folder, ANALYSES))))


@pytest.fixture
def project(tiny, tmp_path):
    """A copy to tamper with."""
    return copied(tiny, tmp_path / "project")
