"""What a Design gains for the report: the profile of its data, and the rows behind derived quantities."""

from dataclasses import replace

from bothways.config.schema import Analysis
from bothways.data.curve import curve_rows
from bothways.data.derived import derived_rows
from bothways.data.design import Design
from bothways.data.effects import with_effects
from bothways.data.groups import ModelEncoder
from bothways.data.profile import ColumnProfile, Profile, profile_column
from bothways.data.rows import Selection
from bothways.data.series import series_of
from bothways.data.source import Source
from bothways.formula.terms import Formula


def profile_columns(
    selection: Selection, analysis: Analysis, formula: Formula, declared: set[str]
) -> tuple[ColumnProfile, ...]:
    table = selection.table
    frequency = selection.weights if analysis.weights and analysis.weights.kind == "frequency" else None
    return tuple(
        profile_column(name, table.columns[name].kind, table.values(name, name in declared), count, frequency)
        for name, count in selection.missing.items()
    )


def profile_of(data: Source, rows_read: int, selection: Selection, columns: tuple[ColumnProfile, ...]) -> Profile:
    return Profile(data.description, rows_read, selection.left_out, columns)


def described(
    design: Design, analysis: Analysis, selection: Selection, encoder: ModelEncoder, declared: set[str], effects: bool
) -> Design:
    profile, y = design.profile, design.store.read("y")
    derived, rows = derived_rows(design, analysis.contrasts)
    design.store.write("derived", rows)
    precision = selection.weights if design.weighting == "precision" else None
    if curve := curve_rows(selection.table, encoder, declared, y, precision):
        design.write_rows("curve", curve[1])
        profile = replace(profile, curve=curve[0])
    warnings = tuple(dict.fromkeys([*selection.warnings, *encoder.fixed.factors.warnings]))
    profile = replace(profile, series=series_of(design, selection), warnings=warnings)
    design = replace(design, derived=derived, profile=profile)
    return with_effects(design, selection, encoder, declared) if effects else design
