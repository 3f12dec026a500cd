"""docs/config.md lists the families, methods and options as the catalogue has them. Run this file to refresh it."""

import re
from pathlib import Path

from bothways.config.catalogue import FAMILIES, METHODS, OPTION_DEFAULTS, Outline
from bothways.config.options import FitOptions
from bothways.config.schema import Analysis, json_schema
from bothways.families import family_of

PAGE = Path(__file__).parents[2] / "docs" / "config.md"


def listed(names):
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))


def families():
    yield "`family`", "`link`, the default first", "Regression", "Further parameters", "Precision weights"
    for name, record in FAMILIES.items():
        by_link = [family_of(name, link) for link in record.links]
        titles = ", ".join(family.title for family in by_link)
        parameters = listed(parameter.name for parameter in by_link[0].parameters)
        weights = "yes" if "precision weights" in record.traits else "no"
        yield f"`{name}`", listed(record.links), titles, parameters, weights


def models_of(method):
    for name, record in FAMILIES.items():
        links = [link for link in record.links if method.accepts(Outline(name, link))]
        if links:
            yield f"`{name}`" if len(links) == len(record.links) else f"`{name}` with {listed(links)}"
        if "normal errors" in record.traits and method.accepts(Outline(name, record.links[0], ar=True)):
            yield f"`{name}` with `ar`"
        if "normal errors" in record.traits and method.accepts(Outline(name, record.links[0], unstructured=True)):
            yield f"`{name}` with `covariance`"
        if (
            not links
            and method.accepts(Outline(name, record.links[0], absorbed=True))
            and "absorbed effects" in method.handles
        ):
            yield f"`{name}` with absorbed effects"
    grouped = [
        name
        for name, record in FAMILIES.items()
        if "no group terms" not in record.traits and method.accepts(Outline(name, record.links[0], groups=True))
    ]
    if grouped:
        yield f"{listed(grouped)} with group terms"


def methods():
    yield "Model", "Method", "By default", "Options", "What it is"
    for method in METHODS:
        default = "no" if method.role == "further" else "yes"
        summary = method.summary[0].upper() + method.summary[1:]
        yield ", ".join(models_of(method)), f"`{method.name}`", default, listed(method.options), summary


def options():
    yield "Option", "Default", "Meaning"
    for name in FitOptions.model_fields:
        default = f"`{OPTION_DEFAULTS[name]}`".lower() if name in OPTION_DEFAULTS else ""
        yield f"`{name}`", default, FitOptions.descriptions().get(name)


def refreshed(page):
    for rows in (families, methods, options):
        header, *body = (f"| {' | '.join(row)} |\n" for row in rows())
        table = header + "|---" * (header.count("|") - 1) + "|\n" + "".join(body)
        mark = f"<!-- generated: {rows.__name__} -->\n\n"
        before, after = page.split(mark)
        page = before + mark + table + re.sub(r"\A(\|.*\n)*", "", after)
    return page


def test_the_page_is_up_to_date():
    page = PAGE.read_text("utf-8")
    assert page == refreshed(page), "Refresh docs/config.md with: python tests/report/test_config_tables.py"


def test_the_schema_offers_every_family_and_method():
    definitions = json_schema()["$defs"]
    assert definitions["Analysis"]["properties"]["family"]["enum"] == list(FAMILIES)
    fit = definitions["FitOptions"]["properties"]
    assert set(fit["method"]["enum"]) == {method.name for method in METHODS}
    assert set(fit) == {"method", *(option for method in METHODS for option in method.options)}
    assert all(fit[name]["default"] == default for name, default in OPTION_DEFAULTS.items())


def test_classical_errors_change_no_config_where_they_are_the_only_kind():
    keys = {"data": "a.csv", "formula": "y ~ x + (1 | g)"}
    stated, omitted = (Analysis(**keys, fits={"mle": given}) for given in ({"se": "classical"}, {}))
    assert stated.model_dump() == omitted.model_dump()


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text("utf-8")), "utf-8")
