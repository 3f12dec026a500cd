"""What a later release added or corrected is named as such, and nothing else is."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from audit_helpers import add, editing_manifest, editing_rows, slope

from bothways.audit.compare import Verdict
from bothways.cli import recompute
from bothways.cli.diff import diff_reports
from bothways.cli.project import open_project
from bothways.inference import effort
from bothways.limits import PATIENCE_VARIABLE
from bothways.results.tables import record_name
from support.fitting import fit


@pytest.fixture
def pair(project, tmp_path):
    """A report, and its copy as release 0.2.0 would have labelled it."""
    new, old = project / "reports", shutil.copytree(project / "reports", tmp_path / "old")
    with editing_manifest(old) as manifest:
        manifest["format_version"] = 1
        manifest["versions"]["bothways"] = "0.2.0"
        del manifest["config_version"]
    return old, new


def test_a_new_statistic_passes_but_a_new_coefficient_does_not(pair):
    with editing_rows(pair[0], "statistics.csv") as rows:
        del rows[-1]
    outcome = diff_reports(*pair)
    assert outcome.passed and outcome.counts[Verdict.ADDED] == 1
    assert not diff_reports(*reversed(pair)).passed
    with editing_rows(pair[0]) as rows:
        rows.remove(slope(rows, "ols"))
    assert len(diff_reports(*pair).changed) == 1


def test_the_auto_prior_explains_only_its_own_fits(pair):
    with editing_rows(pair[0]) as rows:
        add(slope(rows, "gibbs"), 0.3, "estimate")
        add(slope(rows, "ols"), 0.3, "estimate")
    outcome = diff_reports(*pair)
    assert [(found.fit, "`auto`" in found.reason) for found in outcome.corrected] == [("gibbs", True)]
    assert [found.fit for found in outcome.changed] == ["ols"]
    assert not outcome.conclusions


def test_a_large_correction_is_a_changed_conclusion(pair):
    with editing_rows(pair[0]) as rows:
        add(slope(rows, "gibbs"), 1, "estimate")
    (conclusion,) = diff_reports(*pair).conclusions
    assert conclusion.beyond_chance


def test_few_clusters_explain_an_interval_but_no_standard_error(pair):
    for folder in pair:
        with editing_manifest(folder) as manifest:
            manifest["config"]["analyses"]["cars"]["fits"]["ols"]["se"] = {"cluster": "maker"}
    with editing_rows(pair[0]) as rows:
        add(slope(rows, "ols"), 0.3, "lower")
        add(slope(rows, "ols"), 0.3, "sd")
    outcome = diff_reports(*pair)
    assert [(found.column, "few clusters" in found.reason) for found in outcome.corrected] == [("lower", True)]
    assert [found.column for found in outcome.changed] == ["sd"]


@pytest.mark.parametrize(
    ("errors", "corrected", "changed"), [(1e-4, ["lower"], ["estimate"]), (1e-2, [], ["estimate", "lower"])]
)
def test_noise_explains_only_the_last_digits_of_an_effects_interval(pair, errors, corrected, changed):
    with editing_rows(pair[0]) as rows:
        row = next(row for row in rows if (row["fit"], row["term"]) == ("ols", "effect(speed)"))
        for column in ("estimate", "lower"):
            row[column] = repr(float(row[column]) + errors * float(row["sd"]))
    outcome = diff_reports(*pair)
    assert [found.column for found in outcome.corrected] == corrected
    assert [found.column for found in outcome.changed] == changed


def test_unlisted_groups_are_no_change_of_config(pair):
    for folder in pair:
        with editing_manifest(folder) as manifest:
            analysis = manifest["config"]["analyses"]["cars"]
            analysis.update(formula="dist ~ speed + (1 | maker)", fits={"reml": {"method": "reml"}})
            analysis.pop("group_effects", None)
    with editing_rows(pair[0]) as rows:
        rows.append(slope(rows, "ols") | {"role": "group", "term": "Intercept|maker[a]"})
    with editing_rows(pair[0], "statistics.csv") as rows:
        del rows[-1]
    outcome = diff_reports(*pair)
    assert not outcome.changed and outcome.counts[Verdict.ADDED] == 1
    assert ["group_effects" in found.reason for found in outcome.corrected] == [True]
    with editing_manifest(pair[1]) as manifest:
        manifest["config"]["analyses"]["cars"]["group_effects"] = True
    assert len(diff_reports(*pair).changed) == 1


def test_an_effect_of_1000_rows_needs_its_successor(pair):
    with editing_rows(pair[0]) as rows:
        row = next(row for row in rows if (row["fit"], row["term"]) == ("ols", "effect(speed)"))
        row["term"] += " in 1000 rows"
        rows.append(row | {"term": "effect(colour) in 1000 rows"})
    outcome = diff_reports(*pair)
    assert [dict(found.key)["term"] for found in outcome.corrected] == ["effect(speed) in 1000 rows"]
    assert [dict(found.key)["term"] for found in outcome.changed] == ["effect(colour) in 1000 rows"]


@pytest.mark.parametrize(
    "note, reason", [("Not estimable (aliased): speed.", "aliased"), ("There is no standard error", "zero")]
)
def test_a_withdrawn_number_needs_the_new_reports_note(pair, note, reason):
    old, new = pair
    with editing_rows(new) as rows:
        slope(rows, "ols")["p_value"] = ""
    assert len(diff_reports(old, new).changed) == 1
    with editing_manifest(new) as manifest:
        manifest["analyses"]["cars"]["fits"]["ols"]["notes"] = [note]
    (corrected,) = diff_reports(old, new).corrected
    assert reason in corrected.reason


@pytest.mark.parametrize("variables, corrected", [(1, 0), (2, 1)])
def test_adjusted_means_moved_only_where_there_is_a_grid(pair, variables, corrected):
    for folder, estimate in zip(pair, ("1", "1.1"), strict=True):
        with editing_rows(folder) as rows:
            rows.append(slope(rows, "ols") | {"role": "derived", "term": "mean(f[a])", "estimate": estimate})
    path = pair[1] / record_name("cars")
    record = json.loads(path.read_bytes())
    record["design"]["coding"]["variables"] *= variables
    record["design"]["derived"] = [{"term": "mean(f[a])", "kind": "mean"}]
    path.write_text(json.dumps(record))
    outcome = diff_reports(*pair)
    assert (len(outcome.corrected), len(outcome.changed)) == (corrected, 1 - corrected)


def as_mixed(pair, singular=False, release="0.4.0"):
    """The new report says that `ols` maximised a mixed model's likelihood."""
    with editing_manifest(pair[0]) as manifest:
        manifest |= json.loads((pair[1] / "manifest.json").read_bytes())
        manifest["versions"]["bothways"] = release
    with editing_manifest(pair[1]) as manifest:
        manifest["versions"]["bothways"] = "0.6.0"
    path = pair[1] / record_name("cars")
    record = json.loads(path.read_bytes())
    record["design"]["groupings"] = [{"name": "maker"}]
    record["fits"][0] |= {"variance_intervals": "profile", "notes": ["The fit is singular: for maker"] * singular}
    path.write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("release", "errors", "corrected"),
    [("0.4.0", 0.02, ["upper"]), ("0.4.0", 0.05, []), ("0.5.0", 0.02, []), ("", 0.02, [])],
)
def test_the_curvature_explains_only_a_little_of_a_mixed_models_interval(pair, release, errors, corrected):
    if release:
        as_mixed(pair, release=release)
    with editing_rows(pair[0]) as rows:
        row = slope(rows, "ols")
        add(row, errors * float(row["sd"]), "estimate", "sd", "upper")
        row["p_value"] = repr(float(row["p_value"]) ** 1.2)
    outcome = diff_reports(*pair)
    assert [found.column for found in outcome.corrected] == corrected
    assert len(outcome.changed) == 4 - len(corrected)


@pytest.mark.parametrize(("singular", "before", "explained"), [(True, 11, True), (True, 9, False), (False, 11, False)])
def test_only_a_higher_maximum_of_a_singular_fit_explains_its_estimates(pair, singular, before, explained):
    as_mixed(pair, singular)
    for folder, value in zip(pair, (before, 10), strict=True):
        with editing_rows(folder, "statistics.csv") as rows:
            rows.append({"analysis": "cars", "fit": "ols", "statistic": "reml_criterion", "value": value})
    with editing_rows(pair[0]) as rows:
        add(slope(rows, "ols"), 0.1, "estimate")
        add(slope(rows, "gibbs"), 0.3, "estimate")
    assert [found.fit for found in diff_reports(*pair).changed] == ["ols", "gibbs", "ols"][explained : 3 - explained]


@pytest.mark.parametrize(("release", "status"), [("0.4.0", "ok"), ("0.5.0", "not_converged")])
def test_slow_chains_are_recomputed_as_their_release_ran_them(project, tmp_path, monkeypatch, release, status):
    def supervise(command, folder, environment, output):
        monkeypatch.setenv(PATIENCE_VARIABLE, environment[PATIENCE_VARIABLE])
        raise InterruptedError

    with editing_manifest(project / "reports") as manifest:
        manifest["versions"]["bothways"] = release
    monkeypatch.setattr(recompute, "supervise", supervise)
    with pytest.raises(InterruptedError):
        recompute.Recomputation(tmp_path, 1).run(open_project(project, None))
    monkeypatch.setattr(effort, "_SECONDS", 1e-6)
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"g": np.arange(60) % 30, "y": (rng.normal(size=60) < np.tile(rng.normal(0, 3, 30), 2)) * 1})
    assert fit("y ~ (1 | g)", data, family="binomial", fits={"bayes": {"ess": 1000}}).fits["bayes"].status == status


@pytest.mark.parametrize(("share", "corrected"), [(-0.015, 1), (-0.03, 0), (0.005, 0)])
def test_a_profile_may_only_have_stopped_a_little_short(pair, share, corrected):
    as_mixed(pair)
    for folder, upper in zip(pair, (1 + share, 1), strict=True):
        with editing_rows(folder) as rows:
            rows.append(slope(rows, "ols") | {"role": "auxiliary", "term": "sd(x|g)", "lower": 0, "upper": upper})
    outcome = diff_reports(*pair)
    assert (len(outcome.corrected), len(outcome.changed)) == (corrected, 1 - corrected)


@pytest.mark.parametrize(("prior", "corrected"), [({"dfs": [3]}, ["elpd_loo"]), ({"dfs": []}, [])])
def test_a_t_prior_explains_only_a_mixed_models_leave_one_out(pair, prior, corrected):
    as_mixed(pair)
    path = pair[1] / record_name("cars")
    record = json.loads(path.read_bytes())
    path.write_text(json.dumps(record | {"fits": [own | {"prior": prior} for own in record["fits"]]}))
    with editing_rows(pair[0], "statistics.csv") as rows:
        for row in rows:
            if row["fit"] == "gibbs" and row["statistic"] in ("elpd_loo", "n"):
                add(row, 50, "value")
    outcome = diff_reports(*pair)
    assert [dict(found.key)["statistic"] for found in outcome.corrected] == corrected
    assert len(outcome.changed) == 2 - len(corrected)


def test_another_sampler_explains_only_its_effective_size_unless_the_old_one_failed(pair):
    as_mixed(pair)
    with editing_rows(pair[0]) as rows:
        add(slope(rows, "gibbs"), 1e6, "ess_bulk", "upper")
    assert len(diff_reports(*pair).changed) == 2
    with editing_manifest(pair[0]) as manifest:
        manifest["analyses"]["cars"]["fits"]["gibbs"]["sampler"]["name"] = "Hamiltonian Monte Carlo"
    assert [found.column for found in diff_reports(*pair).changed] == ["upper"]
    with editing_manifest(pair[0]) as manifest:
        manifest["analyses"]["cars"]["fits"]["gibbs"]["status"] = "not_converged"
    outcome = diff_reports(*pair)
    assert not outcome.changed and [found.by_correction for found in outcome.conclusions] == [True]


@pytest.mark.parametrize(
    ("role", "size", "corrected"), [("derived", 1000, 1), ("derived", 10**6, 0), ("auxiliary", 1000, 0)]
)
def test_more_draws_explain_only_a_larger_effective_size_of_a_derived_row(pair, role, size, corrected):
    as_mixed(pair)
    for folder, own in zip(pair, (size, 20_000), strict=True):
        with editing_rows(folder) as rows:
            rows.append(slope(rows, "gibbs") | {"role": role, "term": "effect(x)", "ess_bulk": own})
    outcome = diff_reports(*pair)
    assert (len(outcome.corrected), len(outcome.changed)) == (corrected, 1 - corrected)


@pytest.mark.parametrize(
    ("notes", "corrected"),
    [([], {"lower"}), (["The penalised likelihood has several maxima."], {"estimate", "lower", "upper"})],
)
def test_firths_maxima_explain_only_a_wider_interval_unless_the_estimate_has_rivals(pair, notes, corrected):
    for folder in pair:
        with editing_manifest(folder) as manifest:
            manifest["config"]["analyses"]["cars"]["fits"]["ols"]["method"] = "firth"
            manifest["analyses"]["cars"]["fits"]["ols"]["notes"] = notes
    with editing_rows(pair[0]) as rows:
        for column in ("estimate", "lower", "upper"):
            add(slope(rows, "ols"), 0.3, column)
    outcome = diff_reports(*pair)
    assert {found.column for found in outcome.corrected} == corrected
    assert {found.column for found in outcome.changed} == {"estimate", "lower", "upper"} - corrected


def test_an_improper_posterior_explains_only_the_cells_that_it_empties(pair):
    as_mixed(pair)
    with editing_rows(pair[1]) as rows:
        slope(rows, "gibbs")["lower"] = ""
        add(slope(rows, "gibbs"), 1e6, "upper")
    assert len(diff_reports(*pair).changed) == 2
    with editing_manifest(pair[1]) as manifest:
        fit = manifest["analyses"]["cars"]["fits"]["gibbs"]
        del fit["sampler"]
        fit["notes"] = ["The posterior is improper: a structural zero is possible at any rate."]
    assert [found.column for found in diff_reports(*pair).changed] == ["upper"]
