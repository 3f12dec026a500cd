"""What the report says of errors that are correlated within units, and the table of a free covariance."""

from collections.abc import Iterator
from itertools import combinations

from bothways.design.design import Design
from bothways.model import visit_terms
from bothways.report import digits, tables
from bothways.report.answer import words
from bothways.report.references import cite
from bothways.report.subject import Subject
from bothways.report.view import Block, Cell, Heading, line

_MOST_COLUMNS = 10
EQUATIONS = (
    'bold(e)_g tilde "Normal"(bold(0), bold(Sigma)_g)',
    "Sigma_(s t) = sigma_s sigma_t R_(s t)",
)
MEANING = (
    " The errors $bold(e)_g$ of each unit are independent of the others', and $bold(Sigma)_g$ is the part of "
    "$bold(Sigma)$ for the times that it has."
)


def assumptions(subject: Subject) -> str:
    """For the first page."""
    design, unit = subject.design, _unit(subject)
    if design.visits:
        text = (
            f"The model gives each {_time(subject)} its own variance, and each pair its own correlation within the "
            f"same {unit}."
        )
    else:
        past = "the one before it" if design.ar == 1 else f"the {design.ar} before it"
        if subject.analysis.series_by:
            past += f" in the same {unit}"
        text = f"The model lets each error depend on {past}, and takes only what is new in each period as independent."
    if subject.analysis.series_by:
        text += " It takes any missing values as missing at random: given what was seen, absence says nothing of them."
    return text


def methods(subject: Subject) -> Iterator[str]:
    design = subject.design
    if not design.outline.correlated or subject.analysis.series_by is None:
        return
    if design.visits:
        yield (
            f"The errors of each {_unit(subject)} had an unstructured covariance over {len(design.visits)} times, as "
            f"in a mixed model for repeated measures {cite('mmrm')}."
        )
    else:
        yield f"The errors of each {_unit(subject)} were a series of their own, with the same parameters for all."
    yield (
        "Every complete row entered the likelihood and nothing was imputed, which is valid if responses are missing "
        f"at random {cite('missing_at_random')}."
    )


def is_correlation(design: Design, term: str) -> bool:
    """Those between visits are too many for a list of parameters."""
    return term in visit_terms.correlation_terms(design.visits)


def covariance(subject: Subject) -> Iterator[Block]:
    visits = subject.design.visits
    fits = [fit for fit in subject.fits if fit.status == "ok"]
    if not visits or not fits:
        return
    pairs = dict(zip(combinations(visits, 2), visit_terms.correlation_terms(visits), strict=True))
    columns, groups = visits[:-1][:_MOST_COLUMNS], []
    for fit in fits:
        found = {estimate.term: estimate for estimate in fit.estimates if estimate.role == "auxiliary"}
        rows = []
        for visit, sd in zip(visits, visit_terms.sd_terms(visits), strict=True):
            earlier = (found.get(pairs.get((other, visit), "")) for other in columns)
            texts = ["" if own is None else digits.number(own.estimate, -2, own.mcse) for own in earlier]
            rows.append((Cell(visit), *map(tables.numeric, [subject.rounded(found[sd]).estimate, *texts])))
        groups.append([(subject.cell(fit), *rows[0]), *((Cell(), *row) for row in rows[1:])])
    caption = f"The errors' SD at each {_time(subject)}, and their correlations within the same {_unit(subject)}."
    if len(columns) < len(visits) - 1:
        caption += f" Those with the first {len(columns)} times are shown."
    caption += " estimates.csv has every interval."
    spans = (Cell(columns=3), Cell("Correlation with", "center", columns=len(columns)))
    header = (spans, *tables.headings("Fit", words.capitalised(_time(subject)), "SD", *columns, text_columns=2))
    yield Heading("Covariance over time")
    yield tables.table(line(caption), header, groups, name="covariance")


def _unit(subject: Subject) -> str:
    return words.label(subject, subject.analysis.series_by or "")


def _time(subject: Subject) -> str:
    column = subject.analysis.time_column
    return words.label(subject, column) if column else "time"
