"""Whether to trust the answer: what the priors and the model's checks say, and the notes of the fits."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from bothways.design.coding import INTERCEPT
from bothways.errors import listing
from bothways.families.base import CountFamily
from bothways.report import check_wording, digits, panel, survey
from bothways.report.answer import words
from bothways.report.answer.question import Question
from bothways.report.explanation.variances import prior_name
from bothways.report.instruments import sentences as instruments
from bothways.report.subject import Subject
from bothways.report.view import Line, Paragraph, Span, code, line
from bothways.results import Fit
from bothways.results.criticism import OVERDISPERSED
from bothways.results.explanation import GROUP_SDS, Sensitivity, VarianceSensitivity


def priors(question: Question) -> Iterator[str]:
    """On the coefficients that the answer rests on. A prior is cleared only if it was tried on all of them."""
    subject, asked = question.subject, _asked(question)
    in_zero_part = _in_zero_part(question)
    if not asked and not in_zero_part:  # a model of thresholds alone
        return
    with_prior = [fit for fit in question.speakers if fit.prior and fit.prior.kind != "flat"]
    further = {fit.label: _further(fit, asked | in_zero_part) for fit in question.speakers}

    def where(test: Callable[[Sensitivity], bool]) -> list[Fit]:
        return [fit for fit in with_prior if any(map(test, _sensitivities(fit, asked)))]

    conflicting = where(lambda row: row.conflict and row.sensitive is not False)
    leaning = [fit for fit in where(lambda row: bool(row.sensitive)) if fit not in conflicting]
    steady = [
        fit for fit in with_prior if sum(row.sensitive is False for row in _sensitivities(fit, asked)) == len(asked)
    ]
    steady = [fit for fit in steady if all(row.sensitive is False for row in further[fit.label])]
    swayed = [fit for fit in question.speakers if any(row.sensitive for row in further[fit.label])]
    untried = [fit for fit in with_prior if fit not in (*conflicting, *leaning, *steady, *swayed)]
    if sparse := [fit for fit in with_prior if fit.prior and fit.prior.horseshoe]:
        yield f"In {words.fit_names(subject, sparse)} a horseshoe prior pulls small effects towards zero, by design."
    if conflicting:
        names = words.fit_names(subject, conflicting)
        yield f"In {names} the prior conflicts with the data{_of(question, conflicting)}."
    if leaning:
        names = words.fit_names(subject, leaning)
        yield f"In {names} the estimate{_of(question, leaning)} is sensitive to the prior."
    if swayed:
        causes = dict.fromkeys(row.prior for fit in swayed for row in further[fit.label] if row.sensitive)
        which = listing(prior_name(subject, cause) for cause in causes)
        yield f"In {words.fit_names(subject, swayed)} the answer is sensitive to the prior of {which}."
    if steady and len(steady) == len(with_prior) and not any(fit.bootstrap for fit in question.speakers):
        yield "The answer hardly depends on the prior."
    elif steady:
        what = "the answer" if len(steady) == len(with_prior) else "it"
        yield f"In {words.fit_names(subject, steady)} {what} hardly depends on the prior."
    if untried := [fit for fit in untried if fit.explanation]:
        yield f"How far it depends on the prior in {words.fit_names(subject, untried)} is not settled."
    if any(_group_sds_lean(fit) for fit in question.speakers if fit not in swayed):
        yield "The estimated variation between groups depends on the prior of the group SDs."


def _further(fit: Fit, asked: set[int]) -> list[VarianceSensitivity]:
    return [row for row in fit.explanation.variance_sensitivities if row.index in asked] if fit.explanation else []


def _group_sds_lean(fit: Fit) -> bool:
    sds = {index for index, e in enumerate(fit.estimates) if e.role == "auxiliary" and e.term.startswith("sd(")}
    return any(row.sensitive and row.prior == GROUP_SDS for row in _further(fit, sds))


def leans_on_prior(question: Question, fits: list[Fit], column: str) -> bool:
    own = question.coefficients_of([column])
    return any(row.sensitive for fit in fits for row in _sensitivities(fit, own))


def _of(question: Question, fits: list[Fit]) -> str:
    """Which predictors, where the answer is of several."""
    subject = question.subject
    columns = subject.analysis.focus or question.predictors
    moved = [words.label(subject, column) for column in columns if leans_on_prior(question, fits, column)]
    return f" for {listing(moved, most=3)}" if moved and len(columns) > 1 else ""


def _asked(question: Question) -> set[int]:
    subject = question.subject
    if subject.analysis.focus:
        return question.coefficients_of(subject.analysis.focus)
    slopes = {index for index, key in enumerate(subject.coefficients) if key[2] != INTERCEPT}
    return slopes or set(range(len(subject.coefficients)))


def _in_zero_part(question: Question) -> set[int]:
    """The places of the asked terms there, which follow the coefficients in `Fit.estimates`."""
    subject = question.subject
    if not subject.design.outline.has("two parts"):
        return set()
    coding, columns = subject.design.submodels["zero"], set(subject.analysis.focus or question.predictors)
    variables = [index for index, variable in enumerate(coding.variables) if columns & set(variable.sources)]
    return {len(subject.coefficients) + index for index in coding.columns_using(variables)}


def _sensitivities(fit: Fit, asked: set[int]) -> list[Sensitivity]:
    return [row for row in fit.explanation.sensitivities if row.index in asked] if fit.explanation else []


def problems(subject: Subject) -> list[str]:
    if subject.design.instruments:
        return instruments.problems(subject)
    failures = check_wording.failures(subject)
    if not failures and check_wording.unlike_replicates(subject):
        return ["that the data look unlike those the model would produce"]
    return [check_wording.problem(replace(check, about=words.label(subject, check.about))) for check in failures]


def checks(subject: Subject) -> Iterator[str]:
    found, doubts = problems(subject), check_wording.doubts(subject)
    where = " on the first completed data set" if subject.analysis.impute else ""
    if found:
        yield f"Model checks{where} find {listing(found)}."
    if any(check.name == "serial_correlation" for check in check_wording.failures(subject)):
        yield "With serial correlation, the intervals and p-values above cannot be relied on."
    if any(check.name == "dependence" for check in check_wording.failures(subject)):
        yield "Intervals and p-values that are not clustered take the rows as independent, and cannot be relied on."
    elif any(check.name == "dependence" for check in check_wording.checks(subject)):
        yield "Only clustered errors allow for serial correlation, which is common in panels and which checks can miss."
    yield from map(check_wording.doubt, doubts)
    diagnoses = (fit.criticism.diagnosis for fit in subject.fits if fit.criticism)
    made = [check for diagnosis in diagnoses if diagnosis for check in diagnosis.checks if not check.skipped]
    if subject.design.outline.survey:  # where collinearity alone would say nothing of the model's shape
        made = [check for check in made if check.name != "collinearity"]
    if made and not found and not doubts:
        yield f"No model check failed{where}."
    if subject.design.outline.survey:
        yield survey.CHECKS
    if subject.design.absorbed:
        yield "Single residuals are not examined in a model with absorbed effects."
    for check in check_wording.checks(subject):
        if check.name == "proportional_odds" and check.skipped:
            yield f"Proportional odds was not checked, as {check.skipped}."


def remedies(subject: Subject) -> Iterator[Paragraph]:
    """For whoever writes the config, and so apart from the answer."""
    spans = line()
    for check in check_wording.failures(subject):
        name = check_wording.NAMES[check.name].capitalize()
        if check.name == "overdispersion":
            name += f" (by a factor of {digits.number(check.value, -1)})"
        spans += line(f" {name}: ", *check_wording.advice(subject, check))
    if not spans:
        spans = _for_replicates(subject)
    if spans:
        yield Paragraph(line(Span("What to try.", "strong"), *spans), "warning")


def _for_replicates(subject: Subject) -> Line:
    """The prior is to blame if another posterior passes, or if the level itself is missed."""
    unlike = check_wording.unlike_replicates(subject)
    if not unlike:
        return ()
    found = [fit.criticism.replication for fit in subject.fits if fit.criticism and fit.criticism.replication]
    names = list(dict.fromkeys(feature.name for own in found for feature in own.features if feature.failed))
    level = len(found[0].features) == 1 or "mean" in names or subject.design.response.classes
    stated = all(fit.prior and fit.prior.kind in ("given", "partly given") for fit in unlike)
    change = check_wording.other_family(subject)
    too_few_zeros = (
        one.failed and one.share_above < 0.5 for own in found for one in own.features if "zeros" in one.name
    )
    if any(too_few_zeros) and isinstance(subject.design.distribution, CountFamily):
        change = check_wording.for_excess_zeros(subject)
    if stated and (level or len(unlike) < len(found)):
        change = line("a wider prior, or ", code("prior: auto"))
    features = listing(f"{name} value" if name in ("least", "greatest") else name for name in names)
    return line(f" Data drawn from {words.fit_names(subject, unlike)} miss the observed {features}. Try ", *change, ".")


def cautions(subject: Subject) -> Iterator[Paragraph]:
    """Each note once, with the fits it applies to. A failed check of overdispersion is in the answer already."""
    is_overdispersed = any(check.name == "overdispersion" for check in check_wording.failures(subject))
    owners: dict[str, list[Fit]] = {warning: [] for warning in subject.design.profile.warnings}
    owners |= {warning: [] for warning in panel.cautions(subject)}
    for fit in subject.fits:
        for note in fit.notes:
            if is_overdispersed and OVERDISPERSED in note:
                continue
            owners.setdefault(note, []).append(fit)
    for note, fits in owners.items():
        failed = any(fit.status == "not_converged" and fit.notes[0] == note for fit in fits)
        names = words.capitalised(words.fit_names(subject, fits))
        lead = Span(f"{names}: ", "strong") if 0 < len(fits) < len(subject.fits) else ""
        yield Paragraph(line(lead, note), "failure" if failed else "warning")
