import fcntl
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from support.projects import command, copy_checkout, install, snakemake, succeeded

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """built_once(name, build) gives a folder that `build` filled, once for all parallel workers. Only read it."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder(name, build):
        with (base / f"{name}.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (base / f"{name}.done").exists():
                (base / name).mkdir()
                build(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return folder


@pytest.fixture(scope="session")
def demo(built_once):
    """A copy of the checkout after `snakemake --cores 4`."""
    return built_once("demo", lambda folder: succeeded(snakemake("--cores", 4, cwd=copy_checkout(folder))))


@pytest.fixture(scope="session")
def installed_wheel(built_once):
    """The folder that the wheel is installed in. The checkout that it was built from is gone."""

    def build(folder):
        checkout = copy_checkout(folder / "checkout")
        succeeded(command("hatchling", "build", "-t", "wheel", cwd=checkout))
        (wheel,) = (checkout / "dist").glob("*.whl")
        install(wheel, folder / "site")
        shutil.rmtree(checkout)

    return built_once("wheel", build) / "site"
