from collections.abc import Mapping, Sequence

from bothways.config.schema import Config
from bothways.records import Fit
from bothways.report.view import Section


def comparison_sections(config: Config, fits: Mapping[str, Sequence[Fit]]) -> list[Section]:
    return []
