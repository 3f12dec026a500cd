"""`bothways init --workflow`."""

import json
import runpy
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from bothways.cli import app
from bothways.report.exports.markdown import escaped
from support import CARS, ROOT, cars
from support.projects import bothways, command, contents, paper_text, succeeded

MARKUP = '#panic("x") *a* | $b$ \\ `c` <d> @e // f'


def init(folder, *options):
    return CliRunner().invoke(app, ["init", str(folder), "--workflow", *map(str, options)], catch_exceptions=False)


def typeset(project):
    inputs = SimpleNamespace(manuscript=str(project / "paper.typ"))
    job = SimpleNamespace(input=inputs, output=[project / "paper.pdf"], log=[project / "paper.log"])
    runpy.run_path(project / "typeset.py", init_globals={"snakemake": job})
    return paper_text(project)


@pytest.fixture
def marked_up(tmp_path):
    """The demo, beside a report whose every text would do harm as markup."""
    assert init(tmp_path).exit_code == 0
    (tmp_path / "reports" / "tables").mkdir(parents=True)
    numbers = {"n": {"text": "50"}, "speed": {"text": f"number {MARKUP}"}}
    stuck = {"speed": {"text": "1 (not converged)", "estimate": "7.7", "warning": "not converged"}}
    fits = {"ols": numbers, "noninformative": numbers, "gibbs": stuck}
    (tmp_path / "reports" / "numbers.json").write_text(json.dumps({"cars": fits}))
    text = escaped(MARKUP)
    table = f"caption {text}\n\n|  | head {text} |\n| :-- | --: |\n| &emsp;cell {text} | **1** |\n\nnote {text}\n"
    (tmp_path / "reports" / "tables" / "main.md").write_text(table)
    return tmp_path


def test_the_reports_text_stays_text_in_the_manuscript(marked_up):
    text = typeset(marked_up)
    for place in ("number", "caption", "head", "cell", "note"):
        assert f"{place} {MARKUP}".replace(" ", "") in text.replace(" ", "")


def test_a_field_of_a_fit_that_did_not_converge_says_so(marked_up):
    with (marked_up / "paper.typ").open("a") as manuscript:
        manuscript.write('#result("cars", "gibbs", "speed", field: "estimate")')
    assert "7.7 (not converged)" in typeset(marked_up)


@pytest.mark.parametrize(
    ("call", "unknown"),
    [
        ('"car", "ols", "n"', "analysis 'car'"),
        ('"cars", "mle", "n"', "fit 'mle'"),
        ('"cars", "ols", "sped"', "number 'sped'"),
        ('"cars", "ols", "n", field: "sd"', "field 'sd'"),
    ],
)
def test_a_misspelt_name_fails_the_build(call, unknown, marked_up):
    with (marked_up / "paper.typ").open("a") as manuscript:
        manuscript.write(f"#result({call})")
    with pytest.raises(SystemExit, match=rf"(?s)numbers\.json has no {unknown}.*It has: .*paper\.typ"):
        typeset(marked_up)
    assert not (marked_up / "paper.pdf").exists()


@pytest.mark.parametrize("name", ["Snakefile", "clean.py", "paper.typ", "paper.pdf", "clean/cars.csv", "raw/cars.csv"])
def test_it_overwrites_nothing_and_leaves_nothing_for_a_run_to_overwrite(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    result = init(tmp_path, "--data", CARS, "--formula", "dist ~ speed")
    assert result.exit_code == 2 and name in result.output
    assert contents(tmp_path) == {name: b"mine"}


def test_the_example_has_the_starters_own_typesetting(tmp_path):
    assert init(tmp_path).exit_code == 0
    for name in ("results.typ", "typeset.py"):
        assert (ROOT / "examples" / "workflow" / name).read_bytes() == (tmp_path / name).read_bytes()


def test_it_runs_as_it_is_on_a_file_with_awkward_names(tmp_path):
    data = tmp_path / 'my {1} "cars" #é.csv'
    cars().rename(columns={"speed": 'v "#1" $x'}).to_csv(data, index=False, sep=";")
    assert init(tmp_path / "study", "--data", data, "--formula", 'dist ~ `v "#1" $x`').exit_code == 0
    succeeded(bothways("run", "study", cwd=tmp_path))
    text = paper_text(tmp_path / "study")
    assert 'my (1) "cars" #é' in text and "to 50 observations" in text
    assert "was 3.93 (3.10 to 4.77)" in text  # confint(lm(dist ~ speed, cars))


@pytest.mark.slow
def test_the_demo_runs_as_it_is(tmp_path):
    assert init(tmp_path).exit_code == 0
    succeeded(command("snakemake", "--lint", cwd=tmp_path))
    succeeded(command("snakemake", "--cores", 2, cwd=tmp_path))
    assert f"was {3.932409 * 0.3048 / 1.609344:.3f} (" in paper_text(tmp_path)
