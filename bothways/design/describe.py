"""What a Design gains for the report: the profile of its data, and the rows behind derived quantities."""

from dataclasses import replace

from bothways.config.schema import Analysis
from bothways.design.contrasts import derived_rows
from bothways.design.curve import curve_rows
from bothways.design.design import Design
from bothways.design.effects import plan_effects
from bothways.design.groups import ModelEncoder
from bothways.design.profile import ColumnProfile, Profile, profile_column, profile_identifier
from bothways.design.rows import Selection
from bothways.design.scenarios import Scenarios
from bothways.design.series import series_of
from bothways.formula.terms import Formula, columns_of
from bothways.reading.source import Source


def profile_columns(
    selection: Selection, analysis: Analysis, formula: Formula, declared: set[str]
) -> tuple[ColumnProfile, ...]:
    table = selection.table
    frequency = selection.weights if analysis.weights and analysis.weights.kind == "frequency" else None
    modelled = columns_of([formula.response, *formula.predictors])
    identifiers = {*analysis.cluster_columns, *columns_of(formula.grouping), analysis.series_by}
    found = []
    for name, missing in selection.missing.items():
        values = table.values(name, name in declared)
        if name in identifiers and name not in modelled:
            found.append(profile_identifier(name, values, missing))
        else:
            found.append(profile_column(name, table.columns[name].kind, values, missing, frequency))
    return tuple(found)


def profile_of(data: Source, rows_read: int, selection: Selection, columns: tuple[ColumnProfile, ...]) -> Profile:
    skipped = selection.table.skipped
    return Profile(data.description, rows_read + skipped, {"skipped": skipped, **selection.left_out}, columns)


def described(
    design: Design, analysis: Analysis, selection: Selection, encoder: ModelEncoder, declared: set[str], effects: bool
) -> Design:
    profile, y = design.profile, design.store.read("y")
    scenarios = Scenarios(selection.table, encoder.fixed, declared, design.frequency() * design.vector("trials", 1.0))
    derived, rows = derived_rows(design, scenarios, analysis.contrasts)
    design.store.write("derived", rows)
    precision = selection.weights if design.weighting == "precision" else None
    if curve := curve_rows(selection.table, encoder, declared, y, precision):
        design.write_rows("curve", curve[1])
        profile = replace(profile, curve=curve[0])
    warnings = tuple(dict.fromkeys([*selection.warnings, *encoder.fixed.factors.warnings]))
    profile = replace(profile, series=series_of(design, selection), warnings=warnings)
    if effects:
        plan_effects(design, scenarios)
    return replace(design, derived=derived, profile=profile)
