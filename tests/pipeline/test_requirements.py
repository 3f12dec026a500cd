"""The requirements that `init` and `bundle` write."""

import pytest
from packaging.requirements import Requirement

from bothways.cli.templates import requirements
from bothways.pipeline.fingerprints import all_versions, declared_requirements, pinned_versions
from support import ROOT

PINS = (ROOT / "envs" / "requirements.txt").read_text()
RELEASED = all_versions(in_conda=True)


def asked_of(text, python):
    listed = [Requirement(line) for line in text.splitlines() if not line.startswith("#")]
    applying = [line for line in listed if line.marker is None or line.marker.evaluate({"python_version": python})]
    assert len({line.name for line in applying}) == len(applying)
    return {line.name: str(line.specifier) for line in applying}


def test_the_releases_own_versions_give_its_pins_with_their_markers():
    assert requirements(RELEASED) == PINS


def test_another_version_is_not_mixed_with_the_releases_pins():
    text = requirements(RELEASED | {"pydantic": "2.11.7", "numpy": "2.2.1+mkl"})
    asked = asked_of(text, "3.11")
    assert (asked["pydantic"], asked["numpy"]) == ("==2.11.7", "==2.2.1")
    assert "pydantic-core" not in asked and "typer" in asked
    assert asked_of(text, "3.13")["numpy"].startswith(">=")


def test_pins_for_another_python_do_not_pass_for_the_reports():
    assert asked_of(requirements(RELEASED | {"python": "3.13.1"}), "3.13")["numpy"] == f"=={RELEASED['numpy']}"


def test_a_manifest_adds_no_package_and_no_option():
    text = requirements(RELEASED | {"other": "1.0", "scipy": "1\n--find-links .", "python": "3.11.1\n--pre"})
    assert "other" not in asked_of(text, "3.11") and "--" not in text


@pytest.mark.parametrize("python", ["3.11.0", "3.13.0"])
def test_the_pins_meet_what_the_package_declares(python):
    pinned = pinned_versions(PINS.splitlines(), python)
    for name, needed in declared_requirements(ROOT).items():
        assert pinned[name] in needed.specifier, name
