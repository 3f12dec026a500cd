"""Every estimate and statistic by name, for a paper to quote: numbers.json and numbers.tex."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic_core import to_json

from bothways.report import assumptions, digits
from bothways.report.answer.sample import units
from bothways.report.exports.latex import escaped
from bothways.report.manuscript import values
from bothways.report.subject import Subject
from bothways.results import Estimate, Fit

Fields = dict[str, str]
_MOST_GROUP_EFFECTS = 1000
_TEX_ESCAPED = re.compile(r"[%#{}]")
# TeX would take these for commands, merge them with a neighbour, or refuse them.
_TEX_CODED = re.compile(r"[\\\x00-\x1f\x7f-\x9f\u2028\u2029]|(?<= ) |(?<=\^)\^")


def quoted_numbers(subjects: Mapping[str, Subject]) -> dict[str, bytes]:
    """By their names in reports/."""
    numbers = {name: {fit.label: _numbers(own, fit) for fit in own.fits} for name, own in subjects.items()}
    lines = [Path(__file__).with_name("result.tex").read_text(encoding="utf-8")]
    for name, subject in subjects.items():
        for fit in subject.fits:
            lines += _definitions(name, fit, numbers[name][fit.label])
    texts = {"numbers.json": to_json(numbers, indent=1).decode(), "numbers.tex": "\n".join(lines)}
    return {name: f"{text}\n".encode() for name, text in texts.items()}


def _numbers(subject: Subject, fit: Fit) -> dict[str, Fields]:
    found: dict[str, Fields] = {}
    has_many_groups = sum(e.role == "group" for e in fit.estimates) > _MOST_GROUP_EFFECTS
    for e in fit.estimates:
        if e.role != "group" or not has_many_groups:
            name = e.label
            while name in found:  # a column called sigma, say
                name += f" ({e.role})"
            found[name] = _fields(subject, e)
    for name, e in _predictions(subject, fit):
        found.setdefault(name, _fields(subject, e))
    for name, value in _statistics(subject, fit):
        found[name] = {"text": value} | found.get(name, {}) | {"value": value}
    if fit.interval and assumptions.statement(subject):
        found.setdefault("assumes", {"text": assumptions.in_words(subject, fit)})
    if fit.status == "not_converged":
        for fields in found.values():
            fields["text"] += " (not converged)"
            fields["warning"] = "not converged"
    return found


def _fields(subject: Subject, e: Estimate) -> Fields:
    """Only those that exist."""
    text = values.rounded(e)
    fields = {
        "text": values.with_interval(e, text) or "not estimable",
        **text._asdict(),
        "interval": "" if e.lower is None or e.upper is None else f"{text.lower} to {text.upper}",
        "sd": digits.number(e.sd, digits.place_of(e.sd), e.mcse_sd),
        "p_value": digits.p_value(e.p_value, 1 - subject.level),
    }
    return {name: value for name, value in fields.items() if value not in ("", digits.ABSENT)}


def _predictions(subject: Subject, fit: Fit) -> Iterator[tuple[str, Estimate]]:
    """The means at the rows that the report lists."""
    for p in fit.predictions:
        if p.kind == "mean" and p.row <= len(subject.design.profile.predict_rows):
            e = Estimate("prediction", p.outcome, f"prediction({p.row})", p.estimate, None, p.lower, p.upper)
            yield e.label, e


def _statistics(subject: Subject, fit: Fit) -> Iterator[tuple[str, str]]:
    design = subject.design
    yield "n", values.count(design.n)
    if subject.analysis.impute:
        yield "imputations", values.count(subject.analysis.impute.datasets)
    if design.response.trials:
        yield "trials", values.count(design.profile.trials)
    for outcome, count in values.events(subject).items():
        yield f"events({outcome})" if outcome else "events", values.count(count)
    for column, count in units(subject).items():
        yield f"units({column})", values.count(count)
    for name in fit.statistics:
        if name != "n" and (value := values.statistic(subject, fit, name)):
            yield name, value


def _definitions(analysis: str, fit: Fit, numbers: Mapping[str, Fields]) -> Iterator[str]:
    for name, fields in numbers.items():
        names = "".join(f"{{{_spelt(own)}}}" for own in (analysis, fit.label, name))
        pairs = "".join(f"{{{field}}}{{{escaped(value)}}}" for field, value in fields.items())
        yield rf"\DeclareResult{names}{{{pairs}}}"


def _spelt(name: str) -> str:
    """As TeX can read it in an argument. No two names are spelt alike."""

    def character(found: re.Match[str]) -> str:
        return rf"\{found[0]}" if _TEX_ESCAPED.match(found[0]) else f"{{{ord(found[0]):X}}}"

    return re.sub(f"{_TEX_ESCAPED.pattern}|{_TEX_CODED.pattern}", character, name)
