"""Which intervals were widened because few clusters carry the estimate, and so are not those of Stata or fixest."""

from collections.abc import Iterator

from scipy.special import stdtrit

from bothways.errors import listing
from bothways.report.subject import Subject, quantity
from bothways.report.view import Paragraph, code, line
from bothways.results import Estimate, Fit

_ROUNDING = 1e-6


def is_widened(subject: Subject, fit: Fit, row: Estimate) -> bool:
    """For a row on the scale of its standard error, and without Tukey's adjustment. Pooling has its own df."""
    if fit.conventional_df is None or fit.pooling or not row.sd or row.lower is None or row.upper is None:
        return False
    conventional = 2 * row.sd * stdtrit(fit.conventional_df, (1 + subject.level) / 2)
    return bool(row.upper - row.lower > conventional * (1 + _ROUNDING))


def coefficients(subject: Subject) -> Iterator[Paragraph]:
    for fit in subject.fits:
        rows = (row for row in fit.estimates if row.role == "coefficient")
        if names := [quantity(row.key) for row in rows if is_widened(subject, fit, row)]:
            text = (
                f" has wider intervals and larger p-values than t on {fit.conventional_df:,.0f} degrees of freedom "
                f"would give for {listing(names, most=20)}, which few clusters carry. "
                "For the conventional ones, add "
            )
            yield Paragraph(line(subject.tag(fit), text, code("intervals: conventional"), " to ", code("se"), "."))
