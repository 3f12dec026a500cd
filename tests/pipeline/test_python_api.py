import pandas as pd
import polars as pl
import pytest

import bothways
from support import CARS, cars
from support.fitting import fit


def test_it_gives_the_pipelines_numbers(demo):
    published = pd.read_csv(demo / "reports" / "estimates.csv")
    published = published.query("analysis == 'logistic'").reset_index(drop=True).fillna({"outcome": ""})
    result = fit(
        "I(dist > 40) ~ speed", cars(), name="logistic", checks=True, family="binomial", predict=[{"speed": 20}]
    )
    assert isinstance(result, pd.DataFrame)
    pd.testing.assert_frame_equal(result.estimates, published, check_exact=True, check_dtype=False)


@pytest.mark.parametrize("data", [CARS, str(CARS), pl.read_csv(CARS), cars().to_dict("list")], ids=type)
def test_it_takes_frames_columns_and_paths(data):
    assert fit("dist ~ speed", data, fits={"ols": None}).estimate[1] == pytest.approx(3.932409)


def test_a_notebook_shows_the_answer():
    page = fit("dist ~ speed", cars(), checks=True, focus="speed", units={"dist": "feet"})._repr_html_()
    main, appendix = page.split("<details>")
    assert "3.93 feet" in main and "<svg" in main and "3.932" in appendix and "<html" not in page and "<a " not in page


def test_draws_go_to_arviz():
    result = fit("dist ~ speed", cars())
    posterior = result.to_arviz("gibbs").posterior
    expected = result.query("fit == 'gibbs'").set_index("term").estimate
    assert posterior["beta"].dims == ("chain", "draw", "term")
    assert float(posterior["beta"].sel(term="speed").mean()) == pytest.approx(expected["speed"])
    assert float(posterior["sigma"].mean()) == pytest.approx(expected["sigma"])
    with pytest.raises(bothways.InputError, match="no fit 'ols' has draws"):
        result.to_arviz("ols")


def test_it_warns_of_what_the_report_would_flag():
    with pytest.warns(UserWarning, match="overdispersed"):
        bothways.fit("dist ~ speed", cars(), family="poisson")


def test_it_refuses_a_simulation_that_it_would_not_run():
    with pytest.raises(bothways.InputError, match="bothways run"):
        bothways.fit("dist ~ speed", cars(), simulate=100)
