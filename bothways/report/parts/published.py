"""Numbers printed elsewhere, checked against our fits."""

from collections.abc import Iterator

from bothways.checks.published import (
    Comparison,
    Match,
    all_consistent,
    compare,
    defies_conventions,
    matching_convention,
)
from bothways.config.options import PublishedTable
from bothways.errors import counted, located
from bothways.report import digits
from bothways.report.answer import words
from bothways.report.subject import Subject, quantity
from bothways.report.tables import headings, numeric, table
from bothways.report.view import Block, Cell, Heading, Line, Paragraph, Row, code, line
from bothways.results import Fit

_MOST_MAIN_ROWS = 8
_SUMMARIES = {"estimate": "estimate", "sd": "SE or SD", "lower": "lower end", "upper": "upper end"}


def checked(subject: Subject) -> Iterator[tuple[Fit, list[Comparison]]]:
    """Under the convention that a table follows, where that is not the fit's own."""
    for fit in subject.fits:
        if fit.label in subject.analysis.published:
            with located(f"analyses.{subject.name}: published.{fit.label}"):
                comparisons = compare(subject.analysis.published[fit.label], fit, subject.level)
            match = matching_convention(subject.analysis.published[fit.label], fit, subject.level)
            yield fit, match.comparisons if match else comparisons


def in_brief(subject: Subject) -> Iterator[Block]:
    """One table for each published one, with all the fits that it is checked against."""
    sources: list[tuple[PublishedTable, list[tuple[Fit, list[Comparison]]]]] = []
    for fit, comparisons in checked(subject):
        if fit.status == "not_converged":
            continue
        given = subject.analysis.published[fit.label]
        if not sources or sources[-1][0] != given:
            sources.append((given, []))
        sources[-1][1].append((fit, comparisons))
    for given, results in sources:
        matches = {fit.label: matching_convention(given, fit, subject.level) for fit, _ in results}
        if plain := [(fit, found) for fit, found in results if matches[fit.label] is None]:
            yield Paragraph(line(_verdict(subject, given.source, plain)))
        for fit, _ in results:
            if match := matches[fit.label]:
                yield Paragraph(by_convention(subject, given.source, fit, match))
    for _, results in sources[:1]:
        yield _side_by_side(subject, results)


def _verdict(subject: Subject, source: str, results: list[tuple[Fit, list[Comparison]]]) -> str:
    clauses = [
        f"{relation} {words.fit_names(subject, fits)}"
        for relation, agree in (("consistent with", True), ("not consistent with", False))
        if (fits := [fit for fit, found in results if all_consistent(found) == agree])
    ]
    text = f"The published numbers{f' from {source}' if source else ''} are {', and '.join(clauses)}."
    unmatched = [(fit, found) for fit, found in results if fit.conventions and not all_consistent(found)]
    if unmatched and all(defies_conventions(fit, found) for fit, found in unmatched):
        text += (
            " The estimates agree, but the standard errors or intervals follow none of the usual conventions. If they "
            "were clustered by a column that this analysis does not use, cluster by it."
        )
    return text


def by_convention(subject: Subject, source: str, fit: Fit, match: Match) -> Line:
    errors = f"standard errors that are {match.convention.name}"
    if match.by_normal:
        errors += ", and intervals from the normal distribution"
    elif any(comparison.summary in ("lower", "upper") for comparison in match.comparisons):
        errors += ", and their conventional intervals"
    numbers = f"The published numbers{f' from {source}' if source else ''}"
    name = words.fit_names(subject, [fit])
    if match.is_firm:
        text = f"{numbers} follow another convention than {name}. They are consistent with {errors}."
    else:
        text = (
            f"{numbers} may follow another convention than {name}. They agree with {errors}, but too few digits "
            "are given to rule out chance."
        )
    if match.others:
        text += f" At the digits printed, {counted(match.others, 'other convention')} would do as well."
    if not match.option:
        return line(text, " No option gives those standard errors.")
    return line(text, " For those standard errors, write ", code(match.option), ".")


def _heading(subject: Subject, fit: Fit) -> str:
    if match := matching_convention(subject.analysis.published[fit.label], fit, subject.level):
        return f"Ours, with errors {match.convention.name}"
    return words.fit_heading(subject, fit)


def _side_by_side(subject: Subject, results: list[tuple[Fit, list[Comparison]]]) -> Block:
    rows = []
    for same in list(zip(*(found for _, found in results), strict=True))[:_MOST_MAIN_ROWS]:
        term, summary, published, *_ = comparison_cells(subject, same[0])
        cells = [Cell(subject.wording.term(term.text)), summary, published]
        for comparison in same:
            *_, ours, _, _, reading = comparison_cells(subject, comparison)
            cells += [ours, Cell(reading.text, muted=comparison.consistent)]
        rows.append(tuple(cells))
    names = (Cell(_heading(subject, fit), "center", colour=subject.colours[fit.label], columns=2) for fit, _ in results)
    caption = "The published numbers beside ours. The appendix has the allowance for rounding and chance"
    caption += ", and the other rows." if len(results[0][1]) > len(rows) else "."
    header = ((Cell("Term"), Cell("Summary"), numeric("Published"), *names),)
    return table(line(caption), header, [rows], name="published")


def blocks(subject: Subject) -> Iterator[Block]:
    if subject.analysis.published:
        yield Heading("Published numbers")
    for fit, comparisons in checked(subject):
        given, failures = subject.analysis.published[fit.label], sum(not c.consistent for c in comparisons)
        outcome = f"{failures} of {len(comparisons)} numbers are not" if failures else "all the numbers are"
        against = fit.label
        if match := matching_convention(given, fit, subject.level):
            against += f", with standard errors that are {match.convention.name}"
            yield Paragraph(by_convention(subject, given.source, fit, match))
        else:
            opening = f"From {given.source or 'the source'}, {outcome} consistent with "
            yield Paragraph(line(opening, subject.tag(fit), "."))
        sampled = f", and for the Monte Carlo error of its {given.draws:,} draws" if given.draws else ""
        yield table(
            line(
                f"Published numbers against {against}. The allowance is for the source's rounding{sampled}, and for "
                "our own Monte Carlo error. A table that is right exceeds it at most one time in a hundred."
            ),
            headings("Term", "Summary", "Published", "This fit", "Difference", "Allowance", "Verdict", text_columns=2),
            [[comparison_cells(subject, comparison)] for comparison in comparisons],
            name=f"published-{fit.label}",
        )


def comparison_cells(subject: Subject, c: Comparison) -> Row:
    place = digits.place_of(c.allowance, 2)
    if c.ours is None:
        difference, allowance, reading = digits.ABSENT, digits.ABSENT, "no number"
    else:
        gap = float(c.printed) - c.ours
        # Each keeps to its side of the point between them, so the larger is printed as the larger.
        between = (abs(gap) + c.allowance) / 2
        difference = digits.number(gap, place, thresholds=[-between, between])
        allowance = digits.number(c.allowance, place, thresholds=[between])
        reading = "consistent" if c.consistent else "differs"
    ours = digits.number(c.ours, place, c.our_error, thresholds=[0.0] if c.summary in ("lower", "upper") else [])
    numbers = (c.printed.replace("-", "−"), ours, difference, allowance, reading)
    return Cell(quantity(c.estimate.key)), Cell(_SUMMARIES[c.summary]), *map(numeric, numbers)
