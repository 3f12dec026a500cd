"""What follows a fit with absorbed effects. The frozen numbers are from fixest and marginaleffects."""

import csv
import io
from dataclasses import replace

import docx
import numpy as np
import pandas as pd
import pytest
import yaml

from bothways.config.loading import validate_config
from bothways.errors import InputError
from bothways.report import check_wording
from bothways.report.answer import table, text, trust
from bothways.report.exports import exported_files
from bothways.report.manuscript.journal import journal_table, tables_sections
from bothways.report.methods_text import analysis_methods
from bothways.report.parts import published
from bothways.report.section import build_section
from bothways.report.view import Document
from support import ROOT
from support.fitting import fit
from support.sections import prose

FOLDER = ROOT / "examples/panel"
STATES = pd.read_csv(FOLDER / "fatalities.csv")
COMPLETE = STATES.dropna().reset_index(drop=True)
OLS, MLE = {"ols": None}, {"mle": None}


def panel(units=60, periods=4, seed=1):
    rng = np.random.default_rng(seed)
    unit, period = np.repeat(np.arange(units), periods), np.tile(np.arange(periods), units)
    effect = rng.normal(size=units)[unit]
    x = effect + rng.normal(size=len(unit))
    columns = {"unit": unit, "period": period, "x": x, "treated": unit % 2, "after": (period >= 2) * 1}
    return pd.DataFrame(columns | {"y": 100 + 3 * effect + x + rng.normal(size=len(unit))})


def rows(found):
    return {row[0].text: [cell.text for cell in row[1:]] for group in found.groups for row in group}


def said(result):
    return prose([*text.blocks(result._subject), *trust.cautions(result._subject)])


@pytest.fixture(scope="module")
def curved():
    formula = "rate ~ beer_tax * punishment + unemployment + I(unemployment^2) | state + year"
    return fit(formula, COMPLETE, checks=True, fits=OLS)


@pytest.fixture(scope="module")
def counts():
    formula = "deaths ~ beer_tax * punishment + offset(log(population)) | state + year"
    return fit(formula, COMPLETE, family="poisson", checks=True, fits=MLE, focus="beer_tax")


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("effect(beer_tax)", (-0.4718020964, 0.2811919572)),
        ("effect(punishment: Yes vs No)", (0.0658890010, 0.0745492545)),
        ("effect(unemployment)", (-0.0995232156, 0.0160456433)),
        ("effect(beer_tax | punishment = Yes)", (-0.232378792, 0.334137161)),
    ],
)
def test_linear_effects_match_marginaleffects(curved, term, expected):
    found = curved.set_index("term").loc[term]
    assert (found.estimate, found.sd) == pytest.approx(expected, rel=1e-5)


def test_nothing_needs_the_intercept(curved, counts):
    for result in (curved, counts):
        subject = result._subject
        assert not [term for term in result.term if "mean(" in term or term == "Intercept"]
        effects = subject.fits[0].explanation.effects
        assert not (effects.curves or subject.fits[0].curve or any(own.curves for own in effects.answers))
        build_section(subject)
    assert not [term for term in counts.term if term.startswith(("effect(", "rate_difference("))]


def test_a_poisson_model_gives_ratios(counts):
    found = counts.set_index("term")
    assert found.estimate["average_rate_ratio(beer_tax)"] == pytest.approx(0.757066436, rel=1e-6)
    assert found.sd["log_average_rate_ratio(beer_tax)"] == pytest.approx(0.156989333, rel=1e-4)
    assert "Within each state, net of year effects" in said(counts)


def test_classical_errors_of_overdispersed_counts_are_flagged(counts):
    keys = {"family": "poisson", "checks": True, "fits": {"mle": {"se": "classical"}}}
    subject = fit(counts._subject.analysis.formula, COMPLETE, **keys)._subject
    (check,) = (own for own in check_wording.failures(subject) if own.name == "overdispersion")
    pearson = (counts.residuals(kind="pearson") ** 2).sum()
    assert check.value == pytest.approx(pearson / (335 - 3 - 48 - 6))
    assert "remove `se: classical`" in check_wording.plain_advice(subject, check)


def test_fitted_values_and_residuals_include_the_effects(curved, counts):
    assert curved.fitted()[[0, 99]].tolist() == pytest.approx([2.39067915, 2.12704830])
    assert counts.fitted()[[0, 99]].tolist() == pytest.approx([1001.530553, 791.592706])
    assert counts.residuals(kind="deviance")[[0, 99]].tolist() == pytest.approx([-5.28497956, -1.34693274], rel=1e-5)
    assert counts.residuals(kind="pearson")[[0, 99]].tolist() == pytest.approx([-5.13573862, -1.33614225], rel=1e-5)


def test_a_probit_answers_on_its_latent_scale_and_warns_of_a_short_panel():
    data = COMPLETE.assign(high=(COMPLETE.rate > COMPLETE.groupby("state").rate.transform("mean")) * 1)
    keys = {"family": "binomial", "link": "probit", "focus": "unemployment", "checks": True, "fits": MLE}
    result = fit("high ~ unemployment * miles | state", data, **keys)
    assert result.set_index("term").estimate["latent_effect(unemployment)"] == pytest.approx(-0.28175148, rel=1e-5)
    words = said(result)
    assert "latent high was lower by 0.282 probits" in words and "percentage points" not in words
    assert "Each state effect rests on about 7 observations" in words
    assert "short binary panel" in prose([text.summary(result._subject)])
    build_section(result._subject)


def test_predictions_and_simulations_are_refused(curved):
    with pytest.raises(InputError, match=r"predict\(\) is not available with absorbed"):
        curved.predict(COMPLETE.head())
    for keys in ({"predict": [{"x": 1, "unit": 1}]}, {"simulate": 200}):
        with pytest.raises(InputError, match=f"absorbed fixed effects .* not available with `{next(iter(keys))}`"):
            validate_config({"analyses": {"a": {"data": "a.csv", "formula": "y ~ x | unit", **keys}}})


def test_the_first_page_counts_what_is_dropped_and_names_what_is_absorbed():
    data = panel(units=12).assign(count=lambda d: np.where(d.unit < 2, 0, 1 + d.period)).iloc[:-3]
    result = fit("count ~ x + treated | unit", data, family="poisson", checks=True, fits=MLE)
    words = said(result)
    assert "Fixed effects for unit (9 levels)" in words
    assert "1 singleton (a row alone in its level) and 8 rows in 2 groups whose outcome is always zero" in words
    assert "The fixed effects absorb treated, so it has no estimate" in words
    assert result.fitted().isna().sum() == 9


@pytest.mark.parametrize("terms", ["treated * after", "treated:after"])
@pytest.mark.parametrize("focus", [[], "treated"])
def test_a_difference_in_differences_is_told_by_its_interaction(terms, focus):
    """Without its main effect, an effect of `treated` would be a number of no meaning."""
    data = panel()
    means = data.groupby(["treated", "after"]).y.mean().to_numpy()
    result = fit(f"y ~ {terms} | unit + period", data, checks=True, fits=OLS, focus=focus)
    expected = f"{means @ [1, -1, -1, 1]:.2f}".replace("-", "−")
    assert not [term for term in result.term if term.startswith("effect(")]
    assert f"interaction treated × after was {expected}" in said(result)
    assert "The fixed effects absorb treated and after" in said(result)
    (main,) = table.blocks(result._subject)
    assert rows(main)["treated × after"][0].startswith(expected)


def test_a_product_inside_a_function_gives_its_absorbed_parts_no_effect():
    result = fit("y ~ I(treated * after) | unit + period", panel(), checks=True, fits=OLS)
    assert not [term for term in result.term if term.startswith("effect(")]
    assert "interaction I(treated * after) was" in said(result)


def test_a_model_whose_only_predictor_is_absorbed_says_so():
    subject = fit("y ~ treated | unit", panel(), checks=True, fits=OLS)._subject
    assert "treated" in prose(build_section(subject).blocks) and "absorb" in prose(build_section(subject).blocks)


def test_a_lagged_response_is_warned_of_unless_only_periods_have_effects():
    keys = {"order_by": "period", "series_by": "unit", "checks": True, "fits": OLS}
    result = fit("y ~ lag(y) + x | unit", panel(), **keys)
    assert "about 3 periods" in said(result) and "Nickell's bias" in said(result)
    assert "Nickell, 1981" in "".join(span.text for span in analysis_methods(result._subject, None))
    assert "Nickell" not in said(fit("y ~ lag(y) + x | period", panel(), **keys))
    assert "Nickell" not in said(fit("y ~ lag(x) | unit", panel(), **keys))


def test_curvature_is_found_within_units_and_not_between_them():
    def failures(formula, data):
        return [own.name for own in check_wording.failures(fit(formula, data, checks=True, fits=OLS)._subject)]

    data = panel()
    between = data.assign(y=data.y + 5 * data.groupby("unit").x.transform("mean") ** 2)
    within = data.assign(y=data.y + data.x**2)
    assert failures("y ~ x | unit", between) == []
    assert failures("y ~ x | unit", within) == ["curvature"]
    assert failures("y ~ x + I(x^2) | unit", within) == []


@pytest.fixture(scope="module")
def textbook():
    config = yaml.load((FOLDER / "config.yaml").read_text(), yaml.BaseLoader)  # which keeps the printed digits
    subjects = {}
    for name, keys in config["analyses"].items():
        keys = {key: value for key, value in keys.items() if key != "data"}
        keys.setdefault("fits", OLS)
        keys["labels"] = {column: label for column, label in config["labels"].items() if column in keys["formula"]}
        subjects[name] = replace(fit(keys.pop("formula"), STATES, checks=True, **keys)._subject, name=name)
    return subjects


def test_the_example_reproduces_stock_and_watson(textbook):
    found = [own for subject in textbook.values() for _, each in published.checked(subject) for own in each]
    assert len(found) == 62
    (differing,) = (own for own in found if not own.consistent)  # fixest, too, has 0.021519 for the printed 0.021
    assert (differing.estimate.term, differing.ours) == ("drinking_age", pytest.approx(0.021519, abs=1e-6))


def test_the_table_has_errors_effects_and_the_within_r_squared(textbook):
    chosen = {name: textbook[name] for name in ("pooled", "states", "two_way")}
    files = exported_files(Document("", "", (), tuple(tables_sections({"main": list(chosen)}, chosen, "se"))))
    (word,) = docx.Document(io.BytesIO(files["tables/main.docx"])).tables
    cells = [[cell.text for cell in row.cells] for row in word.rows]
    assert cells[3:5] == [["Beer tax", "0.3646", "−0.656", "−0.640"], ["", "(0.0529)", "(0.292)", "(0.357)"]]
    for row in (
        ["State effects", "No", "Yes", "Yes"],
        ["Year effects", "No", "No", "Yes"],
        ["Standard errors", "Robust (HC1)", "Clustered by state", "Clustered by state"],
        ["Clusters", "", "48", "48"],
        ["Within R²", "", "0.0407", "0.0361"],
    ):
        assert row in cells
    assert r"{(0.292)}" in files["tables/main.tex"].decode() and "| (0.292) |" in files["tables/main.md"].decode()
    sheet = list(csv.reader(io.StringIO(files["tables/main.csv"].decode("utf-8-sig"))))
    assert ["Beer tax", "0.3646 (0.0529)", "−0.656 (0.292)", "−0.640 (0.357)"] in sheet


def test_a_table_of_default_fits_leaves_blank_what_the_bootstrap_lacks():
    subject = fit("y ~ x | unit", panel(), checks=True, fits=OLS | {"bayes_bootstrap": {"ess": 400}})._subject
    found = journal_table("t", [subject], "se")
    assert rows(found)["Residual SD"][1] == "" and rows(found)["Clusters"] == ["60", "60"]
    assert any("larger than its error implies" in span.text for note in found.notes for span in note)


def test_effects_written_as_a_factor_count_in_the_table(textbook):
    dummies = fit("rate ~ beer_tax + factor(year) | state", STATES, checks=True, fits=OLS)._subject
    assert rows(journal_table("t", [textbook["two_way"], dummies]))["Year effects"] == ["Yes", "Yes"]
