"""A family or a method is known by its record, and never by its name."""

import ast
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import bothways
from bothways.config.catalogue import FAMILIES, METHODS
from bothways.config.schema import Analysis
from bothways.families.gamma import Gamma
from bothways.report.references import REFERENCES
from bothways.report.section import build_section
from bothways.report.view import Span, code, marked, math
from support.families import EVERY_FAMILY
from support.fitting import fit

PACKAGE = Path(bothways.__file__).parent
NAMES = {*FAMILIES, *(method.name for method in METHODS)}


def names_tested(source):
    """Each name that is compared, matched or made the key of a table."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            tested = [item for side in sides for item in getattr(side, "elts", [side])]
        elif isinstance(node, ast.MatchValue):
            tested = [node.value]
        else:
            tested = getattr(node, "keys", [])
        yield from (item.value for item in tested if isinstance(item, ast.Constant) and item.value in NAMES)


def test_the_search_finds_each_way_to_branch_on_a_name():
    source = 'a == "gamma"\na in ("x", "ols")\n{"firth": 1}[a]\nmatch a:\n case "mle": pass\nprint("gamma")'
    assert sorted(names_tested(source)) == ["firth", "gamma", "mle", "ols"]


def test_no_other_module_branches_on_a_name():
    homes = ("families/", "methods/", "config/catalogue.py")
    paths = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    others = {file: path for file, path in paths.items() if not file.startswith(homes)}
    found = {(file, name) for file, path in others.items() for name in names_tested(path.read_text("utf-8"))}
    citation_keys = {("report/references.py", key) for key in REFERENCES}
    assert found - citation_keys == {("api/parameters.py", "beta")}  # there it is ArviZ's variable for the coefficients


@pytest.mark.parametrize("name", EVERY_FAMILY)
def test_a_family_has_the_words_that_the_report_asks_for(name):
    family = EVERY_FAMILY[name]
    assert marked(family.remedy, response="y")
    assert all(parameter.symbol in " ".join(family.equations("x", False)) for parameter in family.parameters)


def test_values_are_never_markup():
    text = "`$x$` {y}"
    assert marked("a `{v}` $b$ {v}", v=text) == (Span("a "), code(text), Span(" "), math("b"), Span(f" {text}"))


def test_a_copy_of_gamma_has_its_numbers_and_its_report(monkeypatch):
    class Copy(Gamma):
        pass

    monkeypatch.setitem(FAMILIES, "copy", FAMILIES["gamma"])
    monkeypatch.setitem(sys.modules, "bothways.families.copy", SimpleNamespace(BY_LINK={"log": Copy()}))
    rng = np.random.default_rng(1)
    x = rng.normal(size=80)
    data = {"x": x, "y": np.exp(x / 2) * rng.gamma(3, size=80)}
    keys = {"family": "gamma", "checks": True, "fits": {"mle": None, "bayes": {"ess": 200}}}
    original = fit("y ~ x", data, **keys)

    # The schema fixed its list of names on import, so the new name goes in after validation.
    validate = bothways.api.validate_config

    def renamed(given):
        config = validate(given)
        config.analyses["model"] = Analysis.model_copy(config.analyses["model"], update={"family": "copy"})
        return config

    monkeypatch.setattr(bothways.api, "validate_config", renamed)
    copied = fit("y ~ x", data, **keys)
    assert type(copied._subject.design.distribution) is Copy
    for table in ("estimates", "statistics", "anova"):
        assert getattr(copied, table).equals(getattr(original, table))
    section = build_section(copied._subject)
    assert section == build_section(original._subject)
    assert "a gamma regression with a log link" in section.methods[0].text
