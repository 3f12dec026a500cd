"""Says so wherever fits that assume different things are shown together."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from bothways.config.assumptions import Assumptions, assumptions
from bothways.config.catalogue import methods_for
from bothways.errors import listing
from bothways.report.answer import words
from bothways.report.subject import Subject
from bothways.report.tables import CONTINUED
from bothways.report.view import Block, Paragraph, Table, line, marked
from bothways.results import Fit


def of(subject: Subject, fit: Fit) -> Assumptions:
    return assumptions(subject.design.outline, subject.analysis.fits[fit.label])


def in_words(subject: Subject, fit: Fit) -> str:
    """Completes "assumes ..."."""
    return of(subject, fit).words(lambda column: words.label(subject, column))


def _kinds(subject: Subject, fits: Iterable[Fit]) -> list[list[Fit]]:
    kinds: dict[Assumptions, list[Fit]] = {}
    for fit in fits:
        if fit.interval:
            kinds.setdefault(of(subject, fit), []).append(fit)
    return list(kinds.values())


def statement(subject: Subject, fits: Iterable[Fit] | None = None, by_label: bool = False) -> str:
    """Of these fits, or of all. It is empty if they assume the same."""
    kinds = _kinds(subject, subject.fits if fits is None else fits)
    if len(kinds) < 2:
        return ""
    sentences = ["The fits assume different things."]
    for own in kinds:
        names = words.capitalised(words.fit_names(subject, own))
        if by_label:
            names = f"The {'fit' if len(own) == 1 else 'fits'} {listing((fit.label for fit in own), most=None)}"
        sentences.append(f"{names} {'assumes' if len(own) == 1 else 'assume'} {in_words(subject, own[0])}.")
    clusterings = [set(of(subject, own[0]).clusters) for own in kinds]
    if ignored := sorted(set.union(*clusterings) - set.intersection(*clusterings)):
        names = listing(words.label(subject, name) for name in ignored)
        sentences.append(f"A fit that ignores the clustering by {names} may overstate the evidence.")
    return " ".join(sentences)


def beside_independence(subject: Subject) -> Iterator[str]:
    """For the first page, which has said already that only clustered fits allow for clusters."""
    clusterings = {of(subject, fit).clusters for fit in subject.fits if fit.interval}
    is_told = () in clusterings and len(clusterings) == 2
    if not is_told and (text := statement(subject)):
        yield text


def with_notes(subject: Subject, blocks: Iterable[Block]) -> Iterator[Block]:
    """Below each table that shows such fits. One that is too wide for the page is judged with its continuations."""
    runs: list[list[Block]] = []
    for block in blocks:
        if runs and isinstance(block, Table) and block.caption and block.caption[-1].text.endswith(CONTINUED):
            runs[-1].append(block)
        else:
            runs.append([block])
    for run in runs:
        note = _note(subject, [block for block in run if isinstance(block, Table)])
        for block in run:
            yield replace(block, notes=(*block.notes, line(note))) if note and isinstance(block, Table) else block


def _note(subject: Subject, tables: list[Table]) -> str:
    """A cell's colour marks it as a fit's name."""
    rows = (row for table in tables for group in (table.header, *table.groups) for row in group)
    names = {cell.colour: cell.text for row in rows for cell in row if cell.colour}
    shown = [fit for fit in subject.fits if subject.colours[fit.label] in names]
    return statement(subject, shown, by_label=any(fit.label in names.values() for fit in shown))


def advice(subject: Subject) -> Iterator[Block]:
    """Where the fit that assumes least has only posteriors beside it that assume more."""
    able = [method.name for method in methods_for(subject.design.outline).values() if method.resamples]
    matched = {of(subject, fit) for fit in subject.fits if fit.interval == "credible"}
    robust = [fit for fit in subject.fits if fit.interval == "confidence" and not of(subject, fit).trusts_variance]
    if not able or not matched or not robust:
        return
    least = max(robust, key=lambda fit: len(of(subject, fit).clusters))
    if of(subject, least) not in matched:
        text = "For a Bayesian fit that assumes no more than {name}, add `{entry}` to `fits`."
        entry = f"{able[0]}: {_se_option(of(subject, least).clusters)}".rstrip()
        yield Paragraph(marked(text, name=words.fit_name(subject, least), entry=entry))


def _se_option(clusters: Sequence[str]) -> str:
    if not clusters:
        return ""
    names = [name if name.isidentifier() else json.dumps(name, ensure_ascii=False) for name in clusters]
    columns = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
    return f"{{se: {{cluster: {columns}}}}}"
