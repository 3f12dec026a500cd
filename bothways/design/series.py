"""The end of the response's series, for the report's plot of it."""

from bothways.design.design import Design
from bothways.design.profile import Series
from bothways.design.rows import Selection

_POINTS = 300


def series_of(design: Design, selection: Selection) -> Series | None:
    timeline = selection.timeline
    if timeline is None or not timeline.even:
        return None
    if timeline.unit is not None:
        return Series(timeline.column or "row", timeline.is_date, ())
    times = timeline.times(design.store.read("periods")[-_POINTS:])
    points = tuple(zip(times.tolist(), design.store.read("y")[-_POINTS:].tolist(), strict=True))
    return Series(timeline.column or "row", timeline.is_date, points)
