import json
import shutil

import jsonschema
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

from bothways.cli import app
from bothways.config.loading import load_config
from support import CARS, ROOT, cars
from support.projects import bothways, commit_all, copy_checkout, environment, install, succeeded, write_project


def invoke(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def test_past_the_cap_the_run_exits_3_each_time_and_the_report_says_so_first(tmp_path):
    stuck = {"data": "cars.csv", "formula": "dist ~ speed", "fits": {"gibbs": {"ess": 1e6, "max_draws": 4000}}}
    write_project(tmp_path, {"fine": stuck | {"fits": {"noninformative": None}}, "stuck": stuck})
    for _ in range(2):
        process = bothways("run", cwd=tmp_path)
        assert process.returncode == 3 and "did not converge: stuck, gibbs" in process.stderr
    opening = (tmp_path / "reports" / "report.html").read_text().partition("Summary</h2>")[2]
    assert "did not converge" in opening.partition("</p>")[0]


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_package_works_outside_the_checkout(source, tmp_path, request):
    work = tmp_path / "work"
    if source == "wheel":
        site = request.getfixturevalue("installed_wheel")
    else:
        checkout = copy_checkout(tmp_path / "checkout")
        commit_all(checkout)
        site = install(f"git+{checkout.as_uri()}", tmp_path / "site")
        shutil.rmtree(checkout)
    assert (site / "bothways" / "workflow" / "Snakefile").exists()

    work.mkdir()
    succeeded(bothways("init", "demo", cwd=work, env=environment(site)))
    assert load_config(work / "demo" / "config.yaml") == load_config(ROOT / "config.yaml")
    assert (work / "demo" / "data" / "cars.csv").read_bytes() == CARS.read_bytes()
    if source == "git":
        succeeded(bothways("run", "demo", "--", "--dry-run", cwd=work, env=environment(site)))
        return
    succeeded(
        bothways("init", "my study", "--data", CARS, "--formula", "dist ~ speed", cwd=work, env=environment(site))
    )
    process = succeeded(bothways("run", "my study/config.yaml", "--cores", 2, cwd=work, env=environment(site)))
    report = work / "my study" / "reports"
    assert process.stdout.splitlines()[-1] == f"Report: {report / 'report.html'}" and not process.stderr
    assert len(process.stdout.splitlines()) < 8
    assert pd.read_csv(report / "estimates.csv").estimate[1] == pytest.approx(3.932409)


@pytest.mark.parametrize(
    ("formula", "options", "family"),
    [
        ("`stop: #ft` ~ speed", [], "gaussian"),
        ("far ~ speed", [], "binomial"),
        ("I(speed > 15) ~ band", [], "binomial"),
        ("band ~ speed", [], "multinomial"),
        ("speed ~ band", ["--family", "poisson"], "poisson"),
        ("status ~ speed", ["--event", "case"], "binomial"),
    ],
)
def test_init_writes_a_valid_config_for_the_users_file(formula, options, family, tmp_path):
    data = cars().rename(columns={"dist": "stop: #ft"}).assign(far=["Yes", "No"] * 25, status=["case", "control"] * 25)
    data.assign(band=list("abcab") * 10).to_csv(tmp_path / "my data.csv", index=False)
    assert (
        invoke("init", tmp_path / "p", "--data", tmp_path / "my data.csv", "--formula", formula, *options).exit_code
        == 0
    )
    (analysis,) = load_config(tmp_path / "p" / "config.yaml").analyses.values()
    assert (analysis.formula, analysis.family) == (formula, family)
    assert invoke("check", tmp_path / "p").exit_code == 0


@pytest.mark.parametrize("stem", ["trial", "2024", "no"])
def test_the_question_that_init_suggests_is_valid(stem, tmp_path):
    data = cars().rename(columns={"speed": "age"}).assign(arm=list("ab") * 25, site=list("ppqqq") * 10)
    data.to_csv(tmp_path / f"{stem}.csv", index=False)
    assert invoke("init", tmp_path, "--data", tmp_path / f"{stem}.csv", "--formula", "dist ~ arm + age").exit_code == 0
    config = tmp_path / "config.yaml"
    text = config.read_text()
    for key in ("labels", "units", "tables", "focus", "title", "observations", "by", "hypotheses"):
        assert f"# {key}:" in text
        text = text.replace(f"# {key}:", f"{key}:")
    config.write_text(text)
    assert invoke("check", tmp_path).exit_code == 0


def test_init_reports_a_mistake_and_overwrites_nothing(tmp_path):
    result = invoke("init", tmp_path, "--data", CARS, "--formula", "dist ~ sped")
    assert result.exit_code == 2 and "Did you mean 'speed'" in result.output and not list(tmp_path.iterdir())
    (tmp_path / "config.yaml").write_text("mine")
    assert invoke("init", tmp_path).exit_code == 2 and (tmp_path / "config.yaml").read_text() == "mine"


def test_check_shows_how_columns_were_read_and_writes_nothing(tmp_path):
    cars().assign(arm=["a", "b", "", "b", "a"] * 10, day="2024-01-31").to_csv(tmp_path / "cars.csv", index=False)
    write_project(tmp_path, {"one": {"data": "cars.csv", "formula": "dist ~ ."}})
    output = invoke("check", tmp_path).output
    assert "40 of 50 rows are used" in output and "factor: a (20) and b (20); 10 missing" in output
    assert "date, in days since 1970-01-01" in output and "day is collinear with Intercept" in output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cars.csv", "config.yaml"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": "car.csv"}, "Did you mean 'cars.csv'"),
        ({"fits": {"gibbs": {"prior": {"sd": [1, 2, 3]}}}}, "analyses.one: fits.gibbs: prior: `sd` lists 3"),
    ],
)
def test_check_finds_mistakes(change, message, tmp_path):
    result = invoke("check", write_project(tmp_path, {"one": {"data": "cars.csv", "formula": "dist ~ speed"} | change}))
    assert result.exit_code == 2 and message in result.output


def test_the_schema_accepts_the_demo_and_rejects_an_unknown_key():
    schema, demo = json.loads(invoke("schema").output), yaml.safe_load((ROOT / "config.yaml").read_text())
    jsonschema.validate(demo, schema)
    demo["analyses"]["stopping"]["famly"] = "poisson"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(demo, schema)


def test_help_shows_how_to_start():
    assert "bothways init study --data" in invoke("--help").output
    assert "goes to Snakemake" in " ".join(invoke("run", "--help").output.split())
