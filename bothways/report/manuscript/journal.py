"""The config's `tables`: analyses side by side, each estimate with its interval or its standard error."""

from collections.abc import Iterator, Mapping, Sequence

from bothways.config.schema import Parentheses
from bothways.design.coding import INTERCEPT
from bothways.errors import listing
from bothways.report import assumptions, missing, panel, population, repeated
from bothways.report.answer import trust, words
from bothways.report.answer.ordered import order
from bothways.report.answer.question import Question
from bothways.report.manuscript import foot, instruments
from bothways.report.manuscript.columns import (
    CONDITIONAL,
    IN_CURVE,
    INTERVALS,
    NO_RATIO,
    SPREADS,
    Column,
    filled,
    heading_row,
    row_of,
    stacked,
)
from bothways.report.manuscript.rows import Label, terms_of
from bothways.report.parts.model import model_name
from bothways.report.subject import Subject, quantity
from bothways.report.view import Cell, Line, Row, Section, Table, line
from bothways.results import Fit

_MOST_COLUMNS = 4  # beyond which the approaches go one below the other
_APPROACHES = {"Frequentist": ("confidence", ""), "Bayesian": ("credible",)}


def tables_sections(
    tables: Mapping[str, Sequence[str]], subjects: Mapping[str, Subject], parentheses: Parentheses = "interval"
) -> list[Section]:
    blocks = tuple(
        journal_table(name, [subjects[own] for own in members], parentheses) for name, members in tables.items()
    )
    return [Section("Analyses side by side", blocks)] if blocks else []


def journal_table(name: str, subjects: Sequence[Subject], parentheses: Parentheses = "interval") -> Table:
    focus = {column for subject in subjects for column in subject.analysis.focus}
    columns = []
    for subject in subjects:
        terms = {term.label: term for term in terms_of(subject, focus)}
        columns += [
            Column(subject, terms, approach, _main_fit(subject, approach), parentheses) for approach in _APPROACHES
        ]
    fitted = [column for column in columns if column.fit]
    header: list[Row]
    if len(fitted) <= _MOST_COLUMNS:
        spans = [sum(column.subject is subject for column in fitted) for subject in subjects]
        header = [
            *_names(subjects, spans),
            row_of("", [column.approach for column in fitted]),
            row_of("", [column.measure for column in fitted]),
        ]
        groups = [
            *_estimates(fitted),
            foot.effects(fitted),
            foot.errors(fitted) + foot.sizes(fitted) + foot.statistics(fitted),
        ]
    else:
        header = _names(subjects, [1] * len(subjects))
        if parentheses == "se":
            header.insert(0, row_of("", (f"({number})" for number in range(1, len(subjects) + 1))))
        groups = []
        for approach in dict.fromkeys(column.approach for column in fitted):
            own = [column for column in columns if column.approach == approach]
            measures = (Cell(column.measure, "center", strong=True) for column in own)
            groups += [[(Cell(approach, strong=True), *measures)], *_estimates(own)]
            groups.append(foot.effects(own))
            groups.append(foot.errors(own) + foot.statistics(own))
        one_each = columns[:: len(_APPROACHES)]
        groups.append(foot.sizes(one_each))
    body = tuple(tuple(stacked(group)) for group in groups if group)
    notes = tuple(map(line, _notes(subjects, fitted, body)))
    return Table(_caption(subjects), tuple(header), body, name=name, notes=notes, requested=True)


def _main_fit(subject: Subject, approach: str) -> Fit | None:
    """The one that leads the analysis's answer. A fit that failed stands only if no other can."""
    fits = [*Question(subject).speakers, *subject.fits]
    return next((fit for interval in _APPROACHES[approach] for fit in fits if fit.interval == interval), None)


def _response(subject: Subject) -> str:
    wording, event = subject.wording, subject.design.response.event
    text = f"{wording.response} ({wording.response_unit})" if wording.response_unit else wording.response
    if subject.design.outline.has("censored"):  # the event is a value of the status, and not of the time
        return text
    return text if event is None or event.lower() in ("1", "yes", "true") else f"{text} = {event}"


def _caption(subjects: Sequence[Subject]) -> Line:
    responses = listing(dict.fromkeys(map(_response, subjects)))
    models = listing(dict.fromkeys(model_name(subject.design) for subject in subjects))
    return line(f"{responses}, by {models} regression.")


def _names(subjects: Sequence[Subject], spans: Sequence[int]) -> list[Row]:
    """Each analysis's heading and, if they differ, its response."""
    rows = [[subject.heading for subject in subjects]]
    if len(set(map(_response, subjects))) > 1:
        rows.append(list(map(_response, subjects)))
    return [
        (Cell(), *(Cell(text, "center", columns=span) for text, span in zip(row, spans, strict=True))) for row in rows
    ]


def _estimates(columns: Sequence[Column]) -> Iterator[list[Row]]:
    labels = list(dict.fromkeys(label for column in columns for label in column.terms))
    folded = {label for column in columns for label, term in column.terms.items() if term.is_nuisance}
    outcomes = {outcome: column.subject.design for column in columns for outcome in column.subject.design.outcomes}
    for outcome in sorted(outcomes, key=bool):
        if outcome:
            baselines = dict.fromkeys(
                classes[0] for column in columns if outcome in (classes := column.subject.design.response.classes)[1:]
            )
            yield [heading_row(f"{outcome} against {' or '.join(baselines)}", columns, strong=True)]
        yield from _further_effects(columns, outcome)
        yield from (_term(columns, outcome, label) for label in labels if label not in folded)
        yield filled([row_of(INTERCEPT, (_intercept(column, outcome) for column in columns))])
    yield [
        row_of(f"Adjusted for {label.text}", ("Yes" if label in column.terms else "No" for column in columns))
        for label in labels
        if label in folded
    ]
    yield _parameters(columns)


def _further_effects(columns: Sequence[Column], outcome: str) -> Iterator[list[Row]]:
    texts = [column.further_effects(outcome) for column in columns]
    groups: dict[str, list[Row]] = {}
    for heading, row in dict.fromkeys(key for own in texts for key in own):
        group = groups.setdefault(heading, [heading_row(heading, columns)])
        group.append(row_of(row, (own.get((heading, row), "") for own in texts), indent=True))
    return iter(groups.values())


def _term(columns: Sequence[Column], outcome: str, label: Label) -> list[Row]:
    terms = [column.terms[label] for column in columns if label in column.terms]
    levels = list(dict.fromkeys(level for term in terms for level in term.coefficients))
    rows = filled(
        row_of(level.text or label.text, (own.coefficient(outcome, label, level) for own in columns), bool(level.text))
        for level in levels
    )
    return [heading_row(label.text, columns), *rows] if any(row[0].indent for row in rows) else rows


def _intercept(column: Column, outcome: str) -> str:
    """It is no ratio, so a column of ratios leaves it out."""
    design = column.subject.design
    if column.ratios or INTERCEPT not in design.names[design.printed] or outcome not in design.outcomes:
        return ""
    return column.text("coefficient", outcome, INTERCEPT)


def _parameters(columns: Sequence[Column]) -> list[Row]:
    """Those that are no slope of the mean, such as a group's sd. They are never ratios."""
    texts = []
    for column in columns:
        subject, own = column.subject, {}
        slopes = set(subject.design.names)
        for key in subject.parameters:
            role, _, term = key
            if column.fit and column.fit.bootstrap and column.fit.label not in subject.estimates[key]:
                continue  # which has no sigma
            if role == "auxiliary" and term != "sigma2" and not repeated.is_correlation(subject.design, term):
                own[words.variation(subject, term) or quantity(key)] = column.parameter(key)
            elif role == "coefficient" and term not in slopes:
                own[subject.wording.term(term)] = column.text(*key)
        texts.append(own)
    labels = dict.fromkeys(label for own in texts for label in own)
    return filled(row_of(label, (own.get(label, "") for own in texts)) for label in labels)


def _notes(subjects: Sequence[Subject], columns: Sequence[Column], body: Sequence[Sequence[Row]]) -> Iterator[str]:
    yield " ".join([*_methods(columns), *_scales(subjects, columns)])
    cells = "".join(cell.text for group in body for row in group for cell in row[1:])
    if any(column.has_errors and foot.adjusts_intervals(column) for column in columns):
        yield "Where few clusters carry an estimate, its interval and p-value are larger than its error implies."
    if CONDITIONAL in cells:
        yield f"{CONDITIONAL} Conditional, since the term is part of an interaction. {_conditions(columns)}"
    if IN_CURVE in cells:
        yield f"{IN_CURVE} One of several coefficients that share a variable, as in a curve, and no effect on its own."
    if NO_RATIO in cells:
        yield f"{NO_RATIO} A coefficient, and not a ratio."
    for subject in subjects:
        yield from (f"{subject.heading}: {bias}." for bias in panel.biases(subject))
        shown = [column.fit for column in columns if column.subject is subject and column.fit]
        if text := assumptions.statement(subject, shown):
            yield f"{subject.heading}. {text}"
        yield from instruments.notes(subject)
        yield from missing.table_notes(subject)
        if problems := trust.problems(subject):
            yield f"{subject.heading}: model checks find {listing(problems)}. Its section says what follows."


def _methods(columns: Sequence[Column]) -> Iterator[str]:
    for approach in _APPROACHES:
        users: dict[str, list[str]] = {}
        for column in columns:
            if column.fit and column.approach == approach:
                users.setdefault(_method(column.subject, column.fit), []).append(column.subject.heading)
        if len(users) == 1:
            yield f"{approach}: {next(iter(users))}."
        elif users:
            yield f"{approach}: {'; '.join(f'{method} ({listing(names)})' for method, names in users.items())}."
    kinds = {column.fit.interval for column in columns if column.fit}
    has_errors = any(column.has_errors for column in columns)
    abbreviations = SPREADS if has_errors else INTERVALS
    if meanings := [f"{short}, {meaning}" for kind, (short, meaning) in abbreviations.items() if kind in kinds]:
        yield "; ".join(meanings) + "."


def _method(subject: Subject, fit: Fit) -> str:
    if subject.analysis.method(fit.label).resamples:
        centre = "median" if fit.bootstrap and fit.bootstrap.medians else "mean"
        return f"the posterior {centre} of {words.fit_name(subject, fit)}"
    if fit.interval == "credible":
        prior = words.PRIORS.get(fit.prior.kind, "") if fit.prior else ""
        return f"the posterior mean under {prior or 'the prior of ' + words.fit_name(subject, fit)}"
    return words.fit_name(subject, fit)


def _scales(subjects: Sequence[Subject], columns: Sequence[Column]) -> Iterator[str]:
    if any(column.ratios for column in columns):
        yield "A ratio is the exponential of its coefficient's estimate."
    for subject in subjects:
        if subject.design.outline.has("two parts"):
            where = f", {population.within(subject)}" if subject.design.has_two_means else ""
            yield (
                f"{subject.heading}: each term's effect is on the count part's rate{where}. Rows that begin with "
                f"“zero” are the {subject.design.distribution.parameters[0].on_link_scale}."
            )
        elif subject.design.has_two_means:
            yield f"{subject.heading}: effects hold {population.within(subject)}, and are not the population's."
    for subject in subjects:
        if subject.design.outline.has("thresholds"):
            effect = "an odds ratio above 1" if subject.design.distribution.ratio else "a positive coefficient"
            scale = order(subject.design.response.classes)
            yield f"{subject.heading}: {effect} favours higher categories, in the order {scale}."
    scaled = {
        column.subject.heading: column.subject.design.distribution.link.scale for column in columns if not column.ratios
    }
    for heading, scale in scaled.items():
        if scale:
            yield f"{heading}: coefficients are on the {scale} scale."
    samples = {(subject.design.response.label, subject.design.n, subject.design.discrete) for subject in subjects}
    chosen = {(subject.analysis.data, subject.analysis.sheet, subject.analysis.subset) for subject in subjects}
    if len(samples) > 1 or len(chosen) > 1:
        yield "The analyses differ in their rows or their response, so their fit statistics do not all compare."


def _conditions(columns: Sequence[Column]) -> str:
    """Analyses with the same conditions share a sentence."""
    headings: dict[str, dict[str, None]] = {}
    for column in columns:
        terms = (term for term in column.terms.values() if term.condition and not term.is_nuisance)
        if text := "; ".join(f"for {term.label.text} {term.condition}" for term in terms):
            headings.setdefault(text, {})[column.subject.heading] = None
    if len(headings) == 1:
        return f"It holds {next(iter(headings))}."
    return " ".join(f"In {listing(names)}, it holds {text}." for text, names in headings.items())
