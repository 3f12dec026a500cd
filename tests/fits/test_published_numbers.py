import numpy as np
import pytest
from scipy import stats

from bothways import InputError
from bothways.checks.published import all_consistent, compare
from bothways.config.options import PublishedTable
from support import cars
from support.fitting import fit

FITS = fit("dist ~ speed", cars(), fits={"ols": None, "noninformative": None}).fits


def is_consistent(label, draws=None, **terms):
    return all_consistent(compare(PublishedTable(draws=draws, terms=terms), FITS[label], 0.95))


@pytest.mark.parametrize(
    ("printed", "verdict"), [("3.93", True), ("3.930", False), ("4", True), ("3.94", False), ("39e-1", True)]
)
def test_an_exact_number_is_allowed_its_rounding_alone(printed, verdict):
    assert is_consistent("ols", speed={"estimate": printed}) == verdict


def test_sampled_tables_pass_at_the_stated_rate_and_a_shifted_one_fails():
    rng, passed, caught = np.random.default_rng(1), 0, 0
    for _ in range(300):
        draws = stats.t(48, 3.932409, 0.415513).rvs(2000, rng)
        values = dict(
            zip(
                ["estimate", "sd", "lower", "upper"],
                [draws.mean(), draws.std(), *np.quantile(draws, [0.025, 0.975])],
                strict=True,
            )
        )
        passed += is_consistent("noninformative", 2000, speed={name: f"{v:.4f}" for name, v in values.items()})
        caught += not is_consistent(
            "noninformative", 2000, speed={name: f"{v + 0.06:.4f}" for name, v in values.items()}
        )
    assert 300 - passed <= stats.binom(300, 0.01).ppf(0.999) and caught == 300


def test_the_lectures_table_belongs_to_the_flat_prior(demo):
    page = (demo / "reports" / "report.html").read_text()
    assert (
        "are consistent with the Gibbs fit with a flat prior, and not consistent with the Gibbs fit with the stated"
        in page
    )


def test_an_unknown_term_is_named():
    with pytest.raises(InputError, match="Did you mean 'speed'"):
        is_consistent("ols", sped={"estimate": "1"})
