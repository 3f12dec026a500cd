"""`bothways check`: everything short of fitting."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bothways.checks.published import check_terms
from bothways.config.by import advising_on_level, as_written
from bothways.config.loading import load_config
from bothways.config.schema import Analysis
from bothways.design.build import build_design
from bothways.design.design import Design
from bothways.design.preview import previews
from bothways.design.versions import imputation_seed
from bothways.effects.hypotheses import Hypotheses
from bothways.errors import listing, located
from bothways.inference import tabulate
from bothways.inference.existence import collinearity
from bothways.methods import check_response
from bothways.model.groups import effect_keys
from bothways.model.model import Model
from bothways.model.priors import check_prior
from bothways.pipeline.plan import data_digests
from bothways.pipeline.previews import settled
from bothways.report.parts.data import kind_of, rows_sentence, values_of
from bothways.report.text import printable
from bothways.results import Estimate


def check_project(path: Path) -> Iterator[str]:
    config = load_config(path)
    for name, analysis in as_written(config).items():
        data_digests(path.parent, name, analysis)
    config = settled(config, partial(previews, folder=path.parent))
    for name, analysis in config.analyses.items():
        with (
            advising_on_level(analysis),
            located(f"analyses.{name}"),
            TemporaryDirectory(prefix="bothways-") as scratch,
        ):
            design = build_design(analysis, path.parent, Path(scratch) / "design.bin")
            for label, options in analysis.fits.items():
                with located(f"fits.{label}"):
                    check_response(design, options)
                    check_prior(design, options.prior)
            if analysis.impute:  # whose own faults show only in the making
                seed = imputation_seed(config.seed, name, 1)
                build_design(analysis, path.parent, Path(scratch) / "imputed.bin", imputation=seed)
            model = Model(design)
            Hypotheses(model)  # which refuses an unknown term
            keys = model.coefficient_keys + model.auxiliary_keys + tabulate.derived_keys(design)
            for label, table in analysis.published.items():
                with located(f"published.{label}"):
                    check_terms(table, [*(Estimate(*key).label for key in keys + effect_keys(design)), "lambda"])
            yield printable("\n".join(_described(name, analysis, design)))
    yield f"{path} is valid."


def _described(name: str, analysis: Analysis, design: Design) -> Iterator[str]:
    profile, response, reduction = design.profile, design.response, design.reduction()
    yield f"{name}: {analysis.formula} ({analysis.family})"
    yield f"  {analysis.data}, read as {profile.source}: {rows_sentence(design)}"
    width = max(len(column.name) for column in profile.columns)
    for column in profile.columns:
        missing = f"; {column.missing:,} missing" if column.missing else ""
        yield f"    {column.name:<{width}}  {kind_of(column)}: {values_of(column)}{missing}"
    if analysis.impute and profile.missingness:
        ways = (f"{column.name} by {column.method}" for column in profile.missingness.columns)
        yield f"  Imputed {analysis.impute.datasets} times: {listing(ways, most=None) or 'nothing is missing'}"
    if profile.follow_up:
        yield f"  Events: {profile.follow_up.events:,.0f}, where the status is {response.event}"
    elif response.event is not None:
        yield f"  Event: {response.label} is {response.event}"
    if design.outline.has("thresholds"):
        yield f"  Categories, from the lowest: {' < '.join(response.classes)}"
    elif response.classes:
        yield f"  Classes: {listing(response.classes)}; the first is the baseline"
    yield f"  Coefficients: {listing(design.names[design.printed], most=50)}"
    yield f"  Fits: {listing(analysis.fits, most=None)}"
    for warning in (*profile.warnings, *([f"{collinearity(Model(design))}."] if len(reduction.aliased) else [])):
        yield f"  Warning: {warning}"
    yield ""
