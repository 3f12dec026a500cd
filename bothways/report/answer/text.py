"""The answer to an analysis's question, as a statistician would write it to a colleague."""

from collections.abc import Iterator

from bothways.design.coding import INTERCEPT
from bothways.errors import counted, listing
from bothways.report import assumptions, bootstrap, check_wording, missing, panel, population
from bothways.report.answer import effect, omnibus, sample, trust, words
from bothways.report.answer.question import Number, Question, averages, by_level
from bothways.report.instruments import sentences as instruments
from bothways.report.instruments.evidence import weak_evidence
from bothways.report.subject import Subject
from bothways.report.survival import words as survival
from bothways.report.view import Block, Heading, Paragraph, Span, line
from bothways.results.explanation import Answer

_MOST_ANSWERS = 4
_MOST_COMPARISONS = 10


def blocks(subject: Subject) -> Iterator[Block]:
    question = Question(subject)
    told, _ = _split(question)
    setting = [sample.size(subject), *missing.in_brief(subject), *panel.setting(subject), *_adjustment(question)]
    if weak := weak_evidence(subject):
        yield instruments.weak_answer(weak, [sample.size(subject), *panel.setting(subject)])
    elif len(told) == 1:
        yield _paragraph(question, told[0], setting)
        if interactions := " ".join(_interactions_alone(question)):
            yield Paragraph(line(interactions))
    else:
        yield Paragraph(line(" ".join([*setting, *_without_predictors(question)])))
        yield from (_paragraph(question, answer, []) for answer in told)
    yield from instruments.paragraphs(subject)
    closing = [
        *_untold(question, told),
        *_selections(question),
        sample.independence(subject),
        *assumptions.beside_independence(subject),
        *survival.assumptions(subject),
        *bootstrap.in_brief(subject),
        *missing.assumption(subject),
        *trust.priors(question),
        *trust.checks(subject),
    ]
    yield Paragraph(line(" ".join(closing)))


def further(subject: Subject) -> Iterator[Block]:
    """The answers to a long list of questions that the main part has no room for."""
    question = Question(subject)
    _, untold = _split(question)
    if untold and question.is_focused and not weak_evidence(subject):
        yield Heading("Further answers")
        yield from (_paragraph(question, answer, []) for answer in untold)


def summary(subject: Subject) -> Paragraph:
    """One sentence, for the head of a report that has several analyses."""
    question = Question(subject)
    if weak := weak_evidence(subject):
        return Paragraph(line(Span(f"{subject.heading}.", "strong"), f" {instruments.weak_summary(weak)}."))
    if question.answers:
        text = effect.in_brief(question, question.answers[0])
    else:
        sentences = [*_without_predictors(question), *panel.absorbed_predictors(subject), sample.size(subject)]
        text = sentences[0].removesuffix(".")
    failed = [fit for fit in subject.fits if fit.status == "not_converged"]
    caveats = []
    if failed:
        caveats.append(f"{words.fit_names(subject, failed)} did not converge")
    caveats += panel.biases(subject)
    if problems := trust.problems(subject):
        caveats.append(f"checks find {listing(problems, most=3)}")
    elif check_wording.doubts(subject):
        caveats.append("a model check is inconclusive")
    if question.answers and trust.leans_on_prior(question, question.speakers, question.answers[0].column):
        caveats.append("a Bayesian estimate is sensitive to its prior")
    if not caveats and any(trust.cautions(subject)):
        caveats.append("see the warning in its section")
    if missing.incomplete_rows(subject):
        caveats.append("missing values were imputed")
    variation = omnibus.in_brief(question, question.answers[0]) if question.answers else ""
    text = "; ".join(filter(None, [text, variation, *caveats]))
    return Paragraph(line(Span(f"{subject.heading}.", "strong"), f" {text}."), "failure" if failed else "plain")


def _split(question: Question) -> tuple[list[Answer], list[Answer]]:
    """The first answers, as many as a page has room for, and the rest."""
    answers, room, count = list(question.answers), _MOST_COMPARISONS, 0
    for answer in answers[:_MOST_ANSWERS]:
        room -= sum(min(len(own(answer)), effect.MOST_QUOTED) for own in (averages, by_level))
        if room < 0 and count:
            break
        count += 1
    return answers[:count], answers[count:]


def _paragraph(question: Question, answer: Answer, setting: list[str]) -> Paragraph:
    subject = question.subject
    title = subject.label(answer.column)
    if question.is_focused and not subject.design.response.trials:
        response = question.logged_column if question.is_geometric else subject.design.response.label
        title += f" and {words.label(subject, response)}"
    sentences = [*setting, *effect.sentences(question, answer)]
    return Paragraph(line(Span(f"{title}.", "strong"), " " + " ".join(sentences)))


def _adjustment(question: Question) -> Iterator[str]:
    if not question.is_focused and question.answers:
        yield "Each predictor is described in the formula's order, adjusted for the others."
    if exposure := question.effects.exposure:
        yield f"The model allows for each observation's {words.label(question.subject, exposure)}."


def _untold(question: Question, told: list[Answer]) -> Iterator[str]:
    subject = question.subject
    columns = {answer.column for answer in told}
    untold = [name for name in subject.analysis.focus or question.predictors if name not in columns]
    untold = [name for name in untold if name not in question.effects.absorbed]
    if told and untold:
        names = listing((words.label(subject, name) for name in untold), most=4)
        where = "appendix has" if question.is_focused else "tables have"
        yield f"The {where} {counted(len(untold), 'more predictor')}: {names}."


def _without_predictors(question: Question) -> Iterator[str]:
    """The intercept is the answer, if the model has nothing else."""
    subject = question.subject
    if not question.speakers:
        yield "No fit gives a result that can be used."
    yield from _interactions_alone(question)
    if not subject.design.has_fitted_means or subject.design.names != [INTERCEPT] or subject.design.response.classes:
        return
    numbers = [number for fit in question.speakers if (number := question.grand_mean(fit)).has_interval]
    leaders: dict[str, Number] = {}
    for number in numbers:
        if number.row.estimate is not None:
            leaders.setdefault(number.fit.interval, number)
    for index, number in enumerate(leaders.values()):
        size = f"{number.text.estimate} {subject.wording.response_unit}".rstrip()
        if subject.design.is_probability:
            size = f"{number.text.estimate} in 100"
        if subject.design.has_offset:
            size += " at an offset of zero"
        if subject.design.has_two_means:
            size += f" for {population.typical(subject)}"
        size += f" ({effect.interval(question, number, named=True)})"
        if index:
            yield f"{words.capitalised(words.fit_name(subject, number.fit))} gives {size}."
        elif subject.design.outline.has("two parts"):
            yield f"The count part's rate, which is not the overall mean, was {size}."
        else:
            yield f"{words.capitalised(sample.mean_response(question))} was {size}."


def _interactions_alone(question: Question) -> Iterator[str]:
    """As in a difference in differences, where the fixed effects absorb both parts of the product."""
    subject = question.subject
    ratios = dict(question.effects.ratios)
    for term in question.absorbed_interactions[: effect.MOST_QUOTED]:
        leaders: dict[str, Number] = {}
        for fit in question.speakers:
            row = question.row(fit, "", term)
            number = Number(fit, question.row(fit, "", ratios.get(term, term)), row, is_ratio=term in ratios)
            if number.has_interval and number.row.estimate is not None:
                leaders.setdefault(fit.interval, number)
        for index, number in enumerate(leaders.values()):
            size = f"{number.text.estimate} ({effect.interval(question, number, named=True)})"
            if index:
                yield f"{words.capitalised(words.fit_name(subject, number.fit))} gives {size}."
            else:
                measure = question.ratio_name if number.is_ratio else "coefficient"
                yield f"The {measure} of the interaction {subject.wording.term(term)} was {size}."


def _selections(question: Question) -> Iterator[str]:
    subject = question.subject
    for fit in (fit for fit in question.speakers if subject.analysis.method(fit.label).selects):
        slopes = [e.estimate for e in fit.estimates if e.role == "coefficient" and e.term != INTERCEPT]
        name = words.capitalised(words.fit_name(subject, fit))
        text = f"{name} keeps {sum(map(bool, slopes)):,} of {counted(len(slopes), 'slope')}"
        if undetermined := slopes.count(None):
            text += f", and leaves {undetermined:,} undetermined"
        yield text + "."
