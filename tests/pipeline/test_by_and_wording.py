"""`by`, and the keys that must name something in the data: focus, labels, units and tables."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from bothways.cli.check import check_project
from bothways.config.by import expanded
from bothways.config.loading import load_config, validate_config
from bothways.errors import InputError
from bothways.pipeline.plan import Plan
from bothways.pipeline.previews import Previewer
from bothways.pipeline.publish import is_published
from support.fitting import fit
from support.projects import bothways, succeeded

ODD = 'a/b] "<i>" $x_\\'


@pytest.fixture
def project(tmp_path, monkeypatch):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"site": ["north", ODD] * 20, "x": rng.normal(size=40), "arm": list("aabb") * 10})
    frame["y"] = frame["x"] + rng.normal(size=40)
    frame["spare"] = rng.normal(size=40)
    frame.loc[0, "site"] = None
    frame.loc[3, "y"] = None
    frame.to_csv(tmp_path / "d.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return frame


def written(top=None, **keys):
    analysis = {"data": "d.csv", "formula": "y ~ arm + x", "fits": {"ols": None}} | keys
    Path("config.yaml").write_text(yaml.safe_dump({"analyses": {"m": analysis}} | (top or {})))
    return Path("config.yaml")


def planned(config):
    return Plan(load_config(config), Path())


def checked(top=None, **keys):
    return "\n".join(check_project(written(top, **keys)))


@pytest.mark.parametrize(
    ("top", "keys", "message"),
    [
        ({}, {"focus": "amr"}, "focus: 'amr' is not a column among the predictors. Did you mean 'arm'?"),
        ({}, {"focus": ["x", "y"]}, "focus: 'y' is not"),
        ({}, {"focus": "exp(x)", "formula": "y ~ exp(x)"}, "The choices are 'x'"),
        ({"labels": {"sparre": "S"}}, {}, "labels: 'sparre' is neither a column of the data nor an expression"),
        ({}, {"units": {"sparre": "kg"}}, "Did you mean 'spare'?"),
        ({}, {"labels": {"log(y)": "Y"}}, "analyses.m.labels: 'log(y)' is neither"),
        ({"tables": {"t": ["mm"]}}, {}, "tables.t: 'mm' is not an analysis. Did you mean 'm'?"),
        ({"tables": {"t": ["m[nort]"]}}, {"by": "site"}, "Did you mean 'm[north]'?"),
        ({}, {"by": "sit"}, "by: there is no column 'sit'. Did you mean 'site'?"),
        ({}, {"by": "arm"}, "cannot be in the formula"),
        ({}, {"by": "spare"}, "has 40 levels, past the limit of 30"),
        ({}, {"by": "site", "by_level": "north"}, "`by_level` is set by bothways"),
    ],
)
def test_mistakes_are_refused(project, top, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        checked(top, **keys)


def test_labels_may_name_unused_columns_and_expressions(project):
    top = {"labels": {"spare": "Spare", "I(y>0)": "Positive"}}
    assert "is valid" in checked(top, formula="I(y > 0) ~ x", family="binomial", fits={"mle": None})


def printed(source="Table 1", term="x"):
    return {"published": {"ols": {"source": source, "terms": {term: {"estimate": "1.0", "sd": "0.2"}}}}}


@pytest.mark.parametrize("model", [{"simulate": 100, **printed()}, {"by": "site", "impute": 5}])
def test_wording_changes_no_job_that_computes(project, model):
    def computing(plan):
        return [job for job, stage in plan.stages.items() if stage not in ("section", "render")]

    words = {"title": "Growth", "labels": {"y": "Height", "spare": "Unused"}, "units": {"x": "kg"}}
    of_report = [{key: value} for key, value in (words | {"tables": {"t": ["m"]}, "parentheses": "se"}).items()]
    of_analysis = [{key: value} for key, value in (words | {"description": "Why.", "observations": "trees"}).items()]
    if "published" in model:
        of_analysis += [printed(source="Table 2"), printed(term="Intercept")]
    plain = planned(written(**model))
    for top, keys in [*((top, {}) for top in of_report), *(({}, keys) for keys in of_analysis)]:
        worded = planned(written(top, **model | keys))
        worded.previewer.remember()
        assert computing(worded) == computing(plain), top or keys
        assert worded.report != plain.report, top or keys


def test_levels_are_counted_ordered_and_left_out_of_a_dot(project):
    text = checked(by="site", formula="y ~ . - spare", levels={"site": ["north", ODD]})
    assert text.index("m[north]") < text.index(f"m[{ODD}]")
    assert "19 of 40 rows are used. Left out: 20 in the other levels and 1 whose level is missing." in text
    assert "Coefficients: Intercept, x and arm[b]\n" in text


def test_lags_in_file_order_skip_the_rows_of_other_levels(project):
    keys = {"order_by": ".row", "fits": {"ols": None}}
    together = fit("x ~ lag(x)", project, by="site", **keys).query("analysis == 'model[north]'")
    alone = fit("x ~ lag(x)", project.query("site == 'north'"), **keys)
    assert together["estimate"].tolist() == pytest.approx(alone["estimate"].tolist())


def test_the_advice_on_a_level_that_cannot_be_fitted_works(project):
    project.loc[project["site"] == ODD, "arm"] = "a"
    project.to_csv("d.csv", index=False)
    with pytest.raises(InputError, match="has one level") as raised:
        checked(by="site", subset="x < 1")
    subset = str(raised.value).rpartition("`subset` ")[2].removesuffix(".")
    assert subset.startswith("(x < 1) & ")
    assert re.findall("^m.*(?=: y)", checked(by="site", subset=subset), re.MULTILINE) == ["m[north]"]


def test_a_name_in_tables_stands_for_its_levels_and_names_cannot_clash():
    analysis = {"data": "d.csv", "formula": "y ~ x"}
    config = validate_config({"analyses": {"m": analysis | {"by": "g"}, "m[c]": analysis}, "tables": {"t": ["m"]}})
    once = expanded(config, {"m": ["a", "b"]})
    assert once.tables == {"t": ["m[a]", "m[b]"]}
    assert expanded(once, {"m": ["a", "b"]}) == once
    with pytest.raises(InputError, match="two analyses would be called"):
        expanded(config, {"m": ["c"]})


def test_a_run_by_level_is_right_is_planned_again_unread_and_verifies_from_a_bundle(project, tmp_path, monkeypatch):
    config = written({"tables": {"t": ["m"]}, "labels": {"spare": "Spare"}}, by="site", focus="arm")
    succeeded(bothways("run", cwd=tmp_path))
    estimates = pd.read_csv("reports/estimates.csv").query("term == 'x'").set_index("analysis")["estimate"]
    for level, rows in project.dropna().groupby("site"):
        x = np.column_stack([np.ones(len(rows)), rows["arm"] == "b", rows["x"]])
        assert estimates[f"m[{level}]"] == pytest.approx(np.linalg.lstsq(x, rows["y"])[0][2])
    shown = Path("reports/tables/m--levels.csv").read_text()
    north = pd.read_csv("reports/estimates.csv").query("analysis == 'm[north]' and term == 'arm[b]'").iloc[0]
    assert re.search(rf"north,19,.?{abs(north['estimate']):.2f},", shown), shown
    assert "test of interaction" in Path("reports/report.html").read_text()
    succeeded(bothways("bundle", "--output", "b.zip", cwd=tmp_path))
    succeeded(bothways("verify", "b.zip", cwd=tmp_path))

    monkeypatch.delattr(Previewer, "_read")
    assert is_published(planned(config).report)
    # A manifest that leaves out a level does not decide what is recomputed.
    stated = json.loads(Path("reports/manifest.json").read_text())["config"] | {"tables": {}}
    del stated["analyses"]["m[north]"]
    config.write_text(yaml.safe_dump(stated))
    assert "m[north]" in planned(config).config.analyses
