"""What to ask of a cluster for each job. These are bounds from the data's size, with room to spare, not forecasts."""

from typing import NamedTuple

_BASE_MB = 2_000  # the libraries, and a fit's draws at their limit
_MB_PER_DATA_MB = {"prepare": 8, "fit": 8, "simulate": 32}  # a simulation holds four copies of the rows
_BASE_MINUTES = {"prepare": 10, "fit": 30, "simulate": 120, "tally": 10, "section": 10, "render": 10}
_MINUTES_PER_DATA_MB = {"prepare": 0.02, "fit": 0.5, "simulate": 60}


class Needs(NamedTuple):
    mem_mb: int
    runtime: int
    """In minutes."""


def needs(rule: str, data_mb: float, analyses: int, attempt: int) -> Needs:
    """Each further attempt gets twice as much. The report grows with the analyses, and not with their data."""
    whole_report = analyses * (rule == "render")
    memory = _BASE_MB + _MB_PER_DATA_MB.get(rule, 0) * data_mb + 40 * whole_report
    minutes = _BASE_MINUTES[rule] + _MINUTES_PER_DATA_MB.get(rule, 0) * data_mb + 0.1 * whole_report
    return Needs(round(memory) << (attempt - 1), round(minutes) << (attempt - 1))
