"""How often the Monte Carlo verdict is wrong, on the demo. `pytest -m slow -s` prints the figures in docs/audit.md."""

from collections import Counter
from itertools import pairwise
from statistics import median

import pytest

from bothways.assessment import assess
from bothways.audit.compare import Standard, Verdict, compare_tables
from bothways.audit.outcome import resolution
from bothways.audit.published import parse_tables
from bothways.audit.tolerance import error_of, number, spread
from bothways.config.loading import load_config
from bothways.design.build import build_design
from bothways.inference.request import Case
from bothways.methods import run_fit
from bothways.results.tables import csv_files
from support import ROOT

SHIFT = 0.2
CONFIG = load_config(ROOT / "config.yaml")
RESOLVED = CONFIG.model_dump(mode="json", exclude_none=True)


def demo_tables(seeds, scratch):
    designs = {
        name: build_design(analysis, ROOT, scratch / f"{index}.bin")
        for index, (name, analysis) in enumerate(CONFIG.analyses.items())
    }
    for seed in seeds:
        fits = {}
        for name, analysis in CONFIG.analyses.items():
            own = [run_fit(designs[name], name, *fit, CONFIG.level, seed) for fit in analysis.fits.items()]
            fits[name] = assess(Case(name, designs[name], analysis.fits, CONFIG.level, seed, own))
        yield parse_tables(csv_files(fits))


def shifted(tables, sign):
    """Each sampled mean, moved. Rows are judged apart, so this is one trial for each."""

    def moved(row):
        if not (row.get("mcse") and row.get("estimate") and spread(row)):
            return row
        return row | {"estimate": repr(number(row["estimate"]) + sign * SHIFT * spread(row))}

    return {name: {key: moved(row) for key, row in rows.items()} for name, rows in tables.items()}


def measure(runs, standard):
    """Each run is compared with the next. Returns the false alarms, each quantity's misses, and the resolutions."""
    alarms, misses, resolutions = [], Counter(), []
    for index, (old, new) in enumerate(zip(runs, [*runs[1:], runs[0]], strict=True)):
        numbers = compare_tables(old, new, RESOLVED, standard)
        resolutions.append(resolution(numbers, new))
        if changed := [found for found in numbers if found.verdict is Verdict.CHANGED]:
            alarms.append(changed)
        for found in compare_tables(shifted(old, (-1) ** index), new, RESOLVED, standard):
            row = new[found.table].get(found.key, {})
            if found.column == "estimate" and error_of(row, "estimate") and spread(row):
                misses[found.key] += found.verdict is not Verdict.CHANGED
    return alarms, misses, resolutions


def typical_end(runs, standard):
    """The median allowance, in posterior sd."""
    return median(
        found.allowed / spread(new[found.table][found.key])
        for old, new in pairwise(runs)
        for found in compare_tables(old, new, RESOLVED, standard)
        if found.sampled and found.table == "estimates.csv" and found.column in ("lower", "upper")
    )


@pytest.mark.parametrize("seeds", [3, pytest.param(200, marks=pytest.mark.slow)])
def test_another_seed_passes_and_a_fifth_of_a_posterior_sd_does_not(seeds, tmp_path):
    runs = list(demo_tables(range(1, seeds + 1), tmp_path))
    for standard in (Standard.AUDIT, Standard.PEERS):
        alarms, misses, resolutions = measure(runs, standard)
        print(f"\n{standard}: {len(alarms)} false alarms in {seeds} comparisons: {alarms}")
        print(f"{misses.total()} misses in {seeds * len(misses)} shifts; at most {max(misses.values())} for a quantity")
        for kind in resolutions[0]:
            sizes = sorted(found[kind] for found in resolutions)
            print(f"could have missed, {kind}: median {sizes[seeds // 2]:.2g}, largest {sizes[-1]:.2g}")
        print(f"a typical end of a posterior interval: {typical_end(runs, standard):.2g}")
        assert len(alarms) <= 0.01 * seeds
        assert len(misses) >= 20
        assert max(misses.values()) <= 0.01 * seeds, misses.most_common(3)
