"""The config's `tables`: analyses side by side, with one cell for an estimate and its interval."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from bothways.design.coding import INTERCEPT
from bothways.errors import listing
from bothways.report import population, repeated
from bothways.report.answer import trust, words
from bothways.report.answer.ordered import order
from bothways.report.answer.question import Question, by_level, corrected, overall
from bothways.report.answer.sample import ignored_clusters, units
from bothways.report.manuscript import values
from bothways.report.manuscript.rows import Label, Term, terms_of
from bothways.report.parts.model import model_name
from bothways.report.subject import Subject, quantity
from bothways.report.view import Cell, Line, Row, Section, Table, line
from bothways.results import Estimate, Fit
from bothways.results.explanation import Answer, Comparison, Effects

_MOST_COLUMNS = 4  # beyond which the approaches go one below the other
_APPROACHES = {"Frequentist": ("confidence", ""), "Bayesian": ("credible",)}
_INTERVALS = {"confidence": "CI", "credible": "CrI"}
_STATISTICS = {"r_squared": "R²", "log_likelihood": "Log-likelihood", "aic": "AIC", "elpd_loo": "Leave-one-out elpd"}
_CORRECTIONS = {"dispersion": "allowing for overdispersion", "hc3": "with robust errors"}
_CONDITIONAL, _IN_CURVE, _NO_RATIO = "†", "‡", "§"


@dataclass(frozen=True)
class _Column:
    """One analysis by one approach."""

    subject: Subject
    terms: dict[Label, Term]
    approach: str
    fit: Fit | None

    @cached_property
    def effects(self) -> Effects:
        """A fit that failed has none of its own, and is headed like the others."""
        if self.fit is None or self.fit.status != "ok":
            return replace(Question(self.subject).effects, correction="")
        return (self.fit.explanation and self.fit.explanation.effects) or Effects()

    @cached_property
    def ratios(self) -> dict[str, str]:
        return dict(self.effects.ratios)

    @property
    def measure(self) -> str:
        if self.fit is None:
            return "Not fitted"
        name = f"{self.effects.ratio.capitalize()} ratio" if self.ratios else "Coefficient"
        return f"{name} ({self.subject.percent} {_INTERVALS[self.fit.interval]})" if self.fit.interval else name

    def text(self, role: str, outcome: str, term: str, marks: str = "") -> str:
        if self.fit is None:
            return ""
        if self.fit.status == "not_converged":
            return "Not converged"
        e = self.subject.estimates.get((role, outcome, term), {}).get(self.fit.label, Estimate(role, outcome, term))
        text = values.with_interval(e)
        if not text:
            return "Not estimable"
        if self.fit.interval and role != "auxiliary" and e.lower is None and e.upper is None:
            text += " (no interval)"
        return text + marks

    def coefficient(self, outcome: str, label: Label, level: Label) -> str:
        term = self.terms.get(label)
        if self.fit is None or term is None or level not in term.coefficients:
            return ""
        if outcome not in self.subject.design.outcomes:
            return ""
        printed = term.coefficients[level]
        if printed is None:
            return "Reference"
        marks = (_CONDITIONAL if term.condition else "") + (_IN_CURVE if term.in_curve else "")
        if printed in self.ratios:
            return self.text("derived", outcome, self.ratios[printed], marks)
        return self.text("coefficient", outcome, printed, marks + (_NO_RATIO if self.ratios else ""))

    def further_effects(self, outcome: str) -> dict[tuple[str, str], str]:
        """By heading and row: a focus's effects that no one coefficient gives, and those with corrected intervals."""
        subject = self.subject
        found: dict[tuple[str, str], str] = {}
        for answer in self.effects.answers if self.fit else ():
            heading = f"Effect of {words.label(subject, answer.column)}"
            comparisons = [own for own in (*overall(answer), *by_level(answer)) if own.outcome == outcome]
            has_two_parts = subject.design.outline.has("two parts")
            if has_two_parts:
                heading += ", as a ratio of overall means"
            if (has_two_parts or not answer.is_coefficient) and answer.column in subject.analysis.focus:
                found |= self._effects(heading, answer, comparisons)
            if self.effects.correction:
                mended = [own for comparison in comparisons if (own := corrected(comparison)) and not own.within]
                found |= self._effects(f"{heading}, {_CORRECTIONS[self.effects.correction]}", answer, mended)
        return found

    def _effects(self, heading: str, answer: Answer, comparisons: list[Comparison]) -> dict[tuple[str, str], str]:
        """On the scale of the column's coefficients."""
        subject = self.subject
        found: dict[tuple[str, str], str] = {}
        for comparison in comparisons:
            linear = comparison.difference if subject.design.outline.linear else comparison.link
            if term := comparison.ratio if self.ratios or subject.design.outline.has("two parts") else linear:
                row = words.against(subject, answer, comparison)
                if answer.modifiers or by_level(answer):
                    row += f", {words.setting(subject, comparison.within) or 'on average'}"
                found[heading, words.capitalised(row)] = self.text("derived", comparison.outcome, term)
        return found


def tables_sections(tables: Mapping[str, Sequence[str]], subjects: Mapping[str, Subject]) -> list[Section]:
    blocks = tuple(journal_table(name, [subjects[own] for own in members]) for name, members in tables.items())
    return [Section("Analyses side by side", blocks)] if blocks else []


def journal_table(name: str, subjects: Sequence[Subject]) -> Table:
    focus = {column for subject in subjects for column in subject.analysis.focus}
    columns = []
    for subject in subjects:
        terms = {term.label: term for term in terms_of(subject, focus)}
        columns += [_Column(subject, terms, approach, _main_fit(subject, approach)) for approach in _APPROACHES]
    fitted = [column for column in columns if column.fit]
    header: list[Row]
    if len(fitted) <= _MOST_COLUMNS:
        spans = [sum(column.subject is subject for column in fitted) for subject in subjects]
        header = [
            *_names(subjects, spans),
            _row("", [column.approach for column in fitted]),
            _row("", [column.measure for column in fitted]),
        ]
        groups = [*_estimates(fitted), _sizes(fitted) + _statistics(fitted)]
    else:
        header = _names(subjects, [1] * len(subjects))
        groups = []
        for approach in dict.fromkeys(column.approach for column in fitted):
            own = [column for column in columns if column.approach == approach]
            measures = (Cell(column.measure, "center", strong=True) for column in own)
            groups += [[(Cell(approach, strong=True), *measures)], *_estimates(own), _statistics(own)]
        groups.append(_sizes(columns[:: len(_APPROACHES)]))
    body = tuple(tuple(group) for group in groups if group)
    notes = tuple(map(line, _notes(subjects, fitted, body)))
    return Table(_caption(subjects), tuple(header), body, name=name, notes=notes, requested=True)


def _main_fit(subject: Subject, approach: str) -> Fit | None:
    """The one that leads the analysis's answer. A fit that failed stands only if no other can."""
    fits = [*Question(subject).speakers, *subject.fits]
    return next((fit for interval in _APPROACHES[approach] for fit in fits if fit.interval == interval), None)


def _response(subject: Subject) -> str:
    wording, event = subject.wording, subject.design.response.event
    text = f"{wording.response} ({wording.response_unit})" if wording.response_unit else wording.response
    if not subject.design.has_mean:  # the event is a value of the status, and not of the time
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


def _row(label: str, texts: Iterable[str], indent: bool = False) -> Row:
    return Cell(label, indent=indent), *(Cell(text, "center") for text in texts)


def _heading(text: str, columns: Sequence[_Column], strong: bool = False) -> Row:
    return Cell(text, strong=strong), *(Cell() for _ in columns)


def _filled(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if any(cell.text for cell in row[1:])]


def _estimates(columns: Sequence[_Column]) -> Iterator[list[Row]]:
    labels = list(dict.fromkeys(label for column in columns for label in column.terms))
    folded = {label for column in columns for label, term in column.terms.items() if term.is_nuisance}
    outcomes = {outcome: column.subject.design for column in columns for outcome in column.subject.design.outcomes}
    for outcome in sorted(outcomes, key=bool):
        if outcome:
            baselines = dict.fromkeys(
                classes[0] for column in columns if outcome in (classes := column.subject.design.response.classes)[1:]
            )
            yield [_heading(f"{outcome} against {' or '.join(baselines)}", columns, strong=True)]
        yield from _further_effects(columns, outcome)
        yield from (_term(columns, outcome, label) for label in labels if label not in folded)
        yield _filled([_row(INTERCEPT, (_intercept(column, outcome) for column in columns))])
    yield [
        _row(f"Adjusted for {label.text}", ("Yes" if label in column.terms else "No" for column in columns))
        for label in labels
        if label in folded
    ]
    yield _parameters(columns)


def _further_effects(columns: Sequence[_Column], outcome: str) -> Iterator[list[Row]]:
    texts = [column.further_effects(outcome) for column in columns]
    groups: dict[str, list[Row]] = {}
    for heading, row in dict.fromkeys(key for own in texts for key in own):
        group = groups.setdefault(heading, [_heading(heading, columns)])
        group.append(_row(row, (own.get((heading, row), "") for own in texts), indent=True))
    return iter(groups.values())


def _term(columns: Sequence[_Column], outcome: str, label: Label) -> list[Row]:
    terms = [column.terms[label] for column in columns if label in column.terms]
    levels = list(dict.fromkeys(level for term in terms for level in term.coefficients))
    rows = _filled(
        _row(level.text or label.text, (own.coefficient(outcome, label, level) for own in columns), bool(level.text))
        for level in levels
    )
    return [_heading(label.text, columns), *rows] if any(row[0].indent for row in rows) else rows


def _intercept(column: _Column, outcome: str) -> str:
    """It is no ratio, so a column of ratios leaves it out."""
    design = column.subject.design
    if column.ratios or INTERCEPT not in design.names[design.printed] or outcome not in design.outcomes:
        return ""
    return column.text("coefficient", outcome, INTERCEPT)


def _parameters(columns: Sequence[_Column]) -> list[Row]:
    """Those that are no slope of the mean, such as a group's sd. They are never ratios."""
    texts = []
    for column in columns:
        subject, own = column.subject, {}
        slopes = set(subject.design.names)
        for key in subject.parameters:
            role, _, term = key
            if role == "auxiliary" and term != "sigma2" and not repeated.is_correlation(subject.design, term):
                own[words.variation(subject, term) or quantity(key)] = column.text(*key)
            elif role == "coefficient" and term not in slopes:
                own[subject.wording.term(term)] = column.text(*key)
        texts.append(own)
    labels = dict.fromkeys(label for own in texts for label in own)
    return _filled(_row(label, (own.get(label, "") for own in texts)) for label in labels)


def _sizes(columns: Sequence[_Column]) -> list[Row]:
    counts = [dict(_counts(column.subject)) for column in columns]
    names = dict.fromkeys(name for own in counts for name in own)
    return [_row(name, (values.count(own[name]) if name in own else "" for own in counts)) for name in names]


def _counts(subject: Subject) -> Iterator[tuple[str, float]]:
    design = subject.design
    yield "N", design.n
    if design.response.trials:
        yield "Trials", design.profile.trials
    for outcome, count in values.events(subject).items():
        yield f"N, {outcome}" if outcome else "Events", count
    for column, count in units(subject).items():
        yield f"Groups, by {words.grouping(subject, column)}", count


def _statistics(columns: Sequence[_Column]) -> list[Row]:
    def text(column: _Column, name: str) -> str:
        return values.statistic(column.subject, column.fit, name) if column.fit and column.fit.status == "ok" else ""

    return _filled(_row(label, (text(column, name) for column in columns)) for name, label in _STATISTICS.items())


def _notes(subjects: Sequence[Subject], columns: Sequence[_Column], body: Sequence[Sequence[Row]]) -> Iterator[str]:
    yield " ".join([*_methods(columns), *_scales(subjects, columns)])
    cells = "".join(cell.text for group in body for row in group for cell in row[1:])
    if _CONDITIONAL in cells:
        yield f"{_CONDITIONAL} Conditional, since the term is part of an interaction. {_conditions(columns)}"
    if _IN_CURVE in cells:
        yield f"{_IN_CURVE} One of several coefficients that share a variable, as in a curve, and no effect on its own."
    if _NO_RATIO in cells:
        yield f"{_NO_RATIO} A coefficient, and not a ratio."
    for subject in subjects:
        yield from (f"{subject.heading}. {text}" for text in ignored_clusters(subject))
        if problems := trust.problems(subject):
            yield f"{subject.heading}: model checks find {listing(problems)}. Its section says what follows."


def _methods(columns: Sequence[_Column]) -> Iterator[str]:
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
    if meanings := [f"{short}, {kind} interval" for kind, short in _INTERVALS.items() if kind in kinds]:
        yield "; ".join(meanings) + "."


def _method(subject: Subject, fit: Fit) -> str:
    if fit.interval == "credible":
        prior = words.PRIORS.get(fit.prior.kind, "") if fit.prior else ""
        return f"the posterior mean under {prior or 'the prior of ' + words.fit_name(subject, fit)}"
    return words.fit_name(subject, fit)


def _scales(subjects: Sequence[Subject], columns: Sequence[_Column]) -> Iterator[str]:
    if any(column.ratios for column in columns):
        yield "A ratio is the exponential of its coefficient's estimate."
    for subject in subjects:
        if subject.design.outline.has("two parts"):
            where = f", {population.within(subject)}" if subject.design.has_two_means else ""
            yield (
                f"{subject.heading}: each term's ratio is of the count part's rate{where}. Rows that begin with "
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


def _conditions(columns: Sequence[_Column]) -> str:
    """Analyses with the same conditions share a sentence."""
    headings: dict[str, dict[str, None]] = {}
    for column in columns:
        terms = (term for term in column.terms.values() if term.condition and not term.is_nuisance)
        if text := "; ".join(f"for {term.label.text} {term.condition}" for term in terms):
            headings.setdefault(text, {})[column.subject.heading] = None
    if len(headings) == 1:
        return f"It holds {next(iter(headings))}."
    return " ".join(f"In {listing(names)}, it holds {text}." for text, names in headings.items())
