"""The demo's published files, against the known numbers for cars."""

import json

import pandas as pd
import pytest

from bothways.serial import file_digest
from support.oracles import assert_within_monte_carlo_error
from support.projects import contents, copy_checkout, snakemake, succeeded

# Estimate, lower and upper for the intercept, the slope and the mean at 20 mph; then a new observation's ends.
LEAST_SQUARES = """-17.579095 -31.16785 -3.99034  3.932409 3.096964 4.767853
                   61.06908 55.24729 66.89088  29.60309 92.53507"""
CONJUGATE = """-17.575668 -30.738181 -4.413155  3.932209 3.122962 4.741456
               61.068513 55.428866 66.708160  30.586585 91.550441"""


def table(demo, name, query):
    return pd.read_csv(demo / "reports" / f"{name}.csv").query(query)


def assert_to_the_digits_shown(found, shown):
    for value, text in zip(found, shown.split(), strict=True):
        assert f"{value:.{len(text.partition('.')[2])}f}" == text


@pytest.mark.parametrize(
    ("label", "shown"), [("ols", LEAST_SQUARES), ("noninformative", LEAST_SQUARES), ("conjugate", CONJUGATE)]
)
def test_exact_fits(demo, label, shown):
    mine, columns = f"analysis == 'stopping' and fit == '{label}'", ["estimate", "lower", "upper"]
    coefficients = table(demo, "estimates", f"{mine} and role == 'coefficient'")[columns].to_numpy().ravel()
    mean, new = table(demo, "predictions", mine)[columns].to_numpy()
    assert_to_the_digits_shown([*coefficients, *mean, *new[1:]], shown)


def test_statistics(demo):
    values = table(demo, "statistics", "analysis == 'stopping'").set_index(["fit", "statistic"]).value
    keys = [("ols", "correlation"), ("ols", "aic"), ("conjugate", "a_posterior"), ("conjugate", "b_posterior")]
    assert_to_the_digits_shown(values[keys], "0.806895 419.16 51 11354.8386")
    anova = table(demo, "anova", "analysis == 'stopping' and type == 1")
    assert_to_the_digits_shown([*anova.df, anova.f[0]], "1 48 89.567")


@pytest.mark.parametrize(
    ("label", "draws", "means", "sds"),
    [
        ("gibbs", 1e6, [-16.792, 3.8866, 241.42], [6.674, 0.4113, 50.80]),
        ("gibbs_flat", 1e4, [-17.516, 3.928, 247.47], [6.912, 0.4265, 53.29]),
    ],
)
def test_gibbs_agrees_with_mcmcpack(demo, label, draws, means, sds):
    found = table(demo, "estimates", f"fit == '{label}' and term in ('Intercept', 'speed', 'sigma2')")
    theirs = (found.ess_bulk / draws) ** 0.5  # MCMCpack's errors, relative to ours
    expected = {"estimate": means, "sd": sds, "mcse": found.mcse * theirs, "mcse_sd": found.mcse_sd * theirs}
    assert_within_monte_carlo_error(found, expected)


def test_every_chain_met_its_targets(demo):
    sampled = table(demo, "estimates", "fit in ('gibbs', 'gibbs_flat', 'bayes') and role != 'derived'")
    assert (sampled.rhat < 1.01).all() and (sampled.ess_bulk >= 4000).all() and (sampled.ess_tail >= 2000).all()
    assert (sampled[["mcse", "mcse_sd", "mcse_lower", "mcse_upper"]] > 0).all(axis=None)


def test_the_files_have_their_documented_columns(demo):
    headers = {
        "estimates": "analysis,fit,role,outcome,term,estimate,sd,lower,upper,interval,p_value,"
        "mcse,mcse_sd,mcse_lower,mcse_upper,ess_bulk,ess_tail,rhat,assumes",
        "predictions": "analysis,fit,row,outcome,kind,estimate,lower,upper,mcse,mcse_lower,mcse_upper",
        "statistics": "analysis,fit,statistic,value,mcse",
        "anova": "analysis,type,term,df,sum_sq,f,p_value,den_df,test",
    }
    for name, header in headers.items():
        assert (demo / "reports" / f"{name}.csv").read_text().splitlines()[0] == header


def test_the_manifest_describes_the_folder(demo):
    manifest = json.loads((demo / "reports" / "manifest.json").read_text())
    assert manifest["data"] == {"data/cars.csv": file_digest(demo / "data" / "cars.csv")}
    assert {*manifest["outputs"], "manifest.json"} == set(contents(demo / "reports"))
    assert all(file_digest(demo / "reports" / name) == digest for name, digest in manifest["outputs"].items())
    assert "overdispersed" in " ".join(manifest["analyses"]["poisson"]["fits"]["mle"]["notes"])


def test_each_job_has_a_log(demo):
    rules = sorted(path.suffixes[-2] for path in (demo / "logs").glob("*.log") if path.read_text())
    assert rules == sorted([".prepare", ".fit", ".section"] * 4 + [".publish"])


def test_another_folder_and_one_core_give_the_same_bytes(demo, tmp_path):
    other = copy_checkout(tmp_path / "another folder")
    (other / "matplotlibrc").write_text("lines.linewidth: 9\nfont.size: 20\n")
    succeeded(snakemake("--cores", 1, cwd=other, TZ="Asia/Tokyo", LC_ALL="C", PYTHONHASHSEED="7"))
    assert contents(other / "reports") == contents(demo / "reports")
    assert not any(str(tmp_path).encode() in content for content in contents(other / "reports").values())


def test_lint_is_clean(tmp_path):
    succeeded(snakemake("--lint", cwd=copy_checkout(tmp_path)))
