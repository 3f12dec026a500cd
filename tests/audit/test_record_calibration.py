"""With other draws, an honest analysis's JSON file passes and a forged one does not. `-m slow -s` prints the rate."""

import json
from dataclasses import replace

import pytest

from bothways.assessment import assess
from bothways.audit.compare import Standard, compare_tables
from bothways.audit.published import open_reports
from bothways.cli.verify import record_problems
from bothways.config.loading import load_config
from bothways.design.build import build_design
from bothways.inference.request import Case
from bothways.methods import run_fit
from bothways.report.numbers import Results, write_numbers
from bothways.results.manifest import NAME, analyses_entry, build_manifest
from bothways.results.sketch import sketched
from bothways.results.tables import record_name
from bothways.serial import write_bytes
from support import ROOT


def published_runs(config_file, names, seeds, folder):
    """Only the draws differ: each run claims the first one's seeds, and has its randomised residuals."""
    config, runs, first = load_config(config_file), [], {}
    analyses = {name: config.analyses[name] for name in names or config.analyses}
    designs = {name: build_design(own, config_file.parent, folder / f"{name}.bin") for name, own in analyses.items()}
    for seed in range(seeds):
        results = {}
        for name, analysis in analyses.items():
            fits = [
                run_fit(designs[name], name, label, how, config.level, seed * bool(how.ess))
                for label, how in analysis.fits.items()
            ]
            fits = assess(Case(name, designs[name], analysis.fits, config.level, seed, fits))
            originals = first.setdefault(name, fits)
            fits = [
                original if fit.draws is None else replace(sketched(fit, config.level), seed=original.seed)
                for fit, original in zip(fits, originals, strict=True)
            ]
            results[name] = Results(designs[name], fits)
        files = write_numbers(results)
        provenance = {"data": {}, "code": "", "versions": {}}
        fits = {name: own.fits for name, own in results.items()}
        files[NAME] = build_manifest(config, provenance, analyses_entry(fits, dict.fromkeys(fits, ())), files)
        for name, content in files.items():
            write_bytes(folder / str(seed) / name, content)
        runs.append(open_reports(folder / str(seed)))
    return runs


def problems(theirs, ours):
    numbers = compare_tables(theirs.tables, ours.tables, ours.manifest["config"], Standard.AUDIT)
    return list(record_problems(theirs, ours, numbers))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return published_runs(ROOT / "config.yaml", ["logistic"], 3, tmp_path_factory.mktemp("runs"))


def test_honest_records_pass(runs):
    assert [problems(theirs, ours) for theirs in runs for ours in runs] == [[]] * 9


@pytest.mark.parametrize(
    "path, change",
    [
        ("design.profile.curve.points.3.0", lambda x: x + 0.01),
        ("design.profile.warnings", lambda notes: [*notes, "All is well."]),
        ("fits.0.curve.60.upper", lambda y: y - 0.001),
        ("fits.0.criticism.diagnosis.points.7.residual", lambda y: y + 0.001),
        ("fits.0.criticism.diagnosis.points", lambda points: points[1:]),
        ("fits.0.criticism.diagnosis.checks.0.failed", lambda failed: not failed),
        ("fits.1.notes", lambda notes: [*notes, "All is well."]),
        ("fits.1.curve.30.estimate", lambda y: y + 0.1),
        ("fits.1.sketch.marginals.1.heights.30", lambda y: y + 0.2),
        ("fits.1.sketch.trace", lambda chains: [[x + 50 for x in chain] for chain in chains]),
        ("fits.1.criticism.replication.features.0.failed", lambda failed: not failed),
        ("fits.1.explanation.gaps.1.verdict", lambda verdict: "differ" if verdict == "agree" else "agree"),
        ("fits.1.explanation.gaps.1.estimate.total", lambda gap: gap + 0.1),
        ("fits.1.explanation.sensitivities.1.sensitive", lambda sensitive: not sensitive),
        ("fits.1.explanation.sensitivities.1.conflict", lambda conflict: not conflict),
        ("fits.1.explanation.tipping.0.route", lambda _: "All is well."),
        ("fits.1.explanation.tipping.0.sd", lambda sd: 3 * sd),
    ],
)
def test_a_forged_value_is_caught_although_the_draws_differ(runs, path, change):
    file = runs[0].folder / record_name("logistic")
    honest = file.read_bytes()
    holder = record = json.loads(honest)
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        holder = holder[key]
    holder[last] = change(holder[last])
    file.write_text(json.dumps(record))
    try:
        assert problems(runs[0], runs[1])
    finally:
        file.write_bytes(honest)


@pytest.mark.slow
def test_the_demo_seldom_fails_by_chance(tmp_path):
    runs = published_runs(ROOT / "config.yaml", None, 50, tmp_path)
    alarms = [
        found for theirs, ours in zip(runs, [*runs[1:], runs[0]], strict=True) if (found := problems(theirs, ours))
    ]
    print(f"\n{len(alarms)} false alarms in {len(runs)} comparisons: {alarms}")
    assert len(alarms) <= 0.01 * len(runs)
