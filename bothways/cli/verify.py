"""`bothways verify`: does a published report follow from its data?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bothways.audit.compare import Compared, Standard, compare_tables
from bothways.audit.corrections import with_later_releases
from bothways.audit.inputs import differences, differing_inputs
from bothways.audit.outcome import OF_ANOTHER_RELEASE, Link, Outcome, State, changed_conclusions, resolution
from bothways.audit.pages import page_differences
from bothways.audit.published import Published
from bothways.audit.records import other_draws, record_differences, sketch_differences
from bothways.cli.printed import Paper, printed_numbers, printed_subjects, read_printed, write_page
from bothways.cli.project import as_folder, scratch_folder
from bothways.cli.rebuild import open_and_rebuild, open_without_rebuilding
from bothways.cli.recompute import Recomputation
from bothways.cli.remarks import with_cautions, with_project
from bothways.errors import listing, located, quoted
from bothways.report.numbers import read_numbers
from bothways.results import Fit, manifest
from bothways.results.tables import RECORD, TABLES, record_name
from bothways.sensitivity.verdicts import judged_gap
from bothways.version import VERSION

_OTHER_TOOLS = (
    "Another version of {tools} made this report, which may be why its files differ. Verify it with that version, or "
    "check the numbers alone with --tables-only."
)
_OTHER_RELEASE = (
    "Release {release} made this report, and only that release can check its pages and JSON files. Verify it with "
    "that release, or check the numbers alone with --tables-only."
)
_EDITED = "{name} has changed since the report was made: it does not have the hash that the manifest gives."
_TABLES_ONLY = "Only the numbers in the CSV files were compared."
_AFTER_A_FAILURE = "They are compared only once the inputs and numbers agree."
_SIZE_ROUNDING = 1e-3  # of the threshold of agreement
_DRAWING = ("matplotlib", "typst", "pypdf", "python-docx")


def verify_target(
    target: Path,
    config: Path | None,
    data: Sequence[Path],
    tables_only: bool,
    cores: int,
    *,
    rebuild: bool = False,
    strict: bool = False,
    paper: Paper | None = None,
) -> Outcome:
    with scratch_folder() as scratch:
        folder = as_folder(target, scratch / "bundle")
        sealed = folder != target
        if rebuild:
            first = open_and_rebuild(folder, config, data, sealed, scratch, cores)
        else:
            first = open_without_rebuilding(folder, config, data, sealed)
        project = first.project
        tables = read_printed(paper.numbers, project.config) if paper else {}
        if paper and project.published.release != VERSION:  # whose pages have no bearing on the paper
            tables_only = True
        recomputation = Recomputation(scratch, cores)
        ours = recomputation.run(project)
        outcome = judge(project.published, ours, recomputation, tables_only)
        outcome = with_project(with_cautions(outcome, ours), project, ours, strict, first.checked_extracts)
        outcome = first.added_to(outcome, strict)
        if paper is None:
            return outcome
        with located(str(paper.numbers)):
            subjects = printed_subjects(tables, ours, recomputation)
        outcome = replace(outcome, printed=list(printed_numbers(subjects)), page=str(paper.page))
        write_page(paper.page, outcome, subjects, target, project.published, ours)
        return outcome


def judge(published: Published, ours: Published, recomputation: Recomputation, tables_only: bool = False) -> Outcome:
    inputs = differing_inputs(published.manifest, ours.manifest)
    # With other data or another config the verdict is settled, and tolerances show which changes matter.
    exact = not any(inputs.values())
    standard = Standard.BYTES if exact else Standard.AUDIT
    numbers = compare_tables(published.tables, ours.tables, ours.manifest["config"], standard, ours.chains)
    if not exact:
        numbers = with_later_releases(numbers, published, ours)
    outcome = Outcome(
        "verify",
        numbers,
        changed_conclusions(published, ours, numbers),
        inputs,
        resolution(numbers, ours.tables),
        problems=list(_input_problems(inputs)),
    )
    edited = published.edited()
    in_numbers = [_EDITED.format(name=name) for name in edited if _holds_numbers(name)]
    in_numbers += _absences(published, ours.table_names)
    in_pages = [_EDITED.format(name=name) for name in edited if not _holds_numbers(name)]
    if exact and not in_numbers:
        in_numbers += _byte_problems(published, ours, ours.table_names)
    if tables_only:
        return _with_links(outcome, in_numbers, in_pages, _TABLES_ONLY)
    if published.manifest["format_version"] < manifest.FORMAT_VERSION:
        return _of_another_release(outcome, published, in_numbers, in_pages)
    if exact:
        return _judge_bytes(outcome, published, ours, in_numbers, in_pages)
    if in_numbers or not outcome.passed:
        return _with_links(outcome, in_numbers, in_pages, _AFTER_A_FAILURE)
    return _judge_pages(outcome, published, ours, recomputation, in_pages)


def _judge_bytes(
    outcome: Outcome, published: Published, ours: Published, in_numbers: list[str], in_pages: list[str]
) -> Outcome:
    """In the report's own environment."""
    records = _records(ours)
    in_numbers = [*in_numbers, *(list(_absences(published, records)) or _byte_problems(published, ours, records))]
    pages = [name for name in ours.manifest["outputs"] if not _holds_numbers(name)]
    visible = list(_page_problems(published, ours))
    in_pages = [*in_pages, *(visible or _byte_problems(published, ours, pages))]
    in_manifest = list(_manifest_problems(published, ours))
    if not (in_numbers or in_pages or in_manifest):
        in_manifest = _byte_problems(published, ours, [manifest.NAME])
    outcome = _with_links(outcome, [*in_numbers, *in_manifest], in_pages)
    return replace(outcome, identical_bytes=outcome.passed)


def _judge_pages(
    outcome: Outcome, published: Published, ours: Published, recomputation: Recomputation, edited: list[str]
) -> Outcome:
    """In another environment, once the CSV files are known to agree."""
    in_numbers = list(_absences(published, _records(ours))) or list(record_problems(published, ours, outcome.numbers))
    in_pages, why_not = [], _AFTER_A_FAILURE
    if not in_numbers:
        implied = _implied(published, ours, recomputation)
        in_numbers = list(_manifest_problems(published, implied))
        in_pages, why_not = list(_page_problems(published, implied)), ""
    if not (in_numbers or in_pages):
        return replace(_with_links(outcome, [], edited), unchecked=list(_left_to_chance(ours, outcome.numbers)))
    if published.release != ours.release:
        return _of_another_release(outcome, published, [], edited)
    if tools := _other_tools(published, ours):
        outcome = replace(outcome, notes=[*outcome.notes, _OTHER_TOOLS.format(tools=listing(tools))])
    return _with_links(outcome, in_numbers, [*edited, *in_pages], why_not)


def _of_another_release(outcome: Outcome, published: Published, in_numbers: list[str], edited: list[str]) -> Outcome:
    """It fails although nothing may be wrong, since anyone can write another release into a manifest."""
    outcome = _with_links(outcome, in_numbers, edited, OF_ANOTHER_RELEASE.detail)
    problem = _OTHER_RELEASE.format(release=quoted(published.release))
    return replace(outcome, problems=[*outcome.problems, problem])


def _with_links(outcome: Outcome, in_numbers: Sequence[str], in_pages: Sequence[str], why_not: str = "") -> Outcome:
    """From the problems with each link. `why_not` says why the pages were not compared, if they were not."""
    conclusions = [found for found in outcome.conclusions if found.beyond_chance]
    if outcome.changed or not all(found.by_correction for found in conclusions):
        numbers = Link(State.BROKEN, "The models were fitted again, and the report does not have their results.")
    elif conclusions:
        numbers = Link(State.BROKEN, "A later release's correction changes a conclusion. Run the project again.")
    elif in_numbers:
        numbers = Link(State.BROKEN, "The CSV files have the right numbers, but the problems name other differences.")
    elif outcome.corrected:
        numbers = Link(State.HOLDS, "The models were fitted again. The corrected numbers could not be checked.")
    else:
        numbers = Link(State.HOLDS, "The models were fitted again.")
    if in_pages:
        pages = Link(State.BROKEN, "The problems name the files.")
    elif why_not:
        pages = Link(State.UNCHECKED, why_not)
    elif numbers.state is State.BROKEN:
        pages = Link(State.HOLDS, "They show the recomputed numbers.")
    else:
        pages = Link(State.HOLDS, "They were made again and compared.")
    problems = [*outcome.problems, *in_numbers, *in_pages]
    return replace(outcome, problems=problems, data_to_numbers=numbers, numbers_to_pages=pages)


def _input_problems(inputs: dict[str, list[str]]) -> Iterator[str]:
    if inputs["data"]:
        yield "The data have changed since the report was made, or are other data. If that is meant, run it again."
    if inputs["config"]:
        yield "The config is not the report's. If that is meant, run it again; or give the report's with --config."


def _holds_numbers(name: str) -> bool:
    return name in TABLES or bool(RECORD.fullmatch(name))


def _number_files(report: Published) -> list[str]:
    return list(filter(_holds_numbers, report.manifest["outputs"]))


def _records(report: Published) -> list[str]:
    return list(map(record_name, report.manifest["analyses"]))


def _absences(published: Published, due: Sequence[str]) -> Iterator[str]:
    for name in due:
        if name not in published.manifest["outputs"]:
            yield f"The manifest does not list {name}."
        elif published.content(name) is None:
            yield f"{name} is missing."


def _byte_problems(published: Published, ours: Published, names: Sequence[str]) -> list[str]:
    differing = [name for name in names if published.content(name) != ours.content(name)]
    if not differing:
        return []
    return [
        f"The report was made in this very environment, so every byte should repeat. Not so in {listing(differing)}."
    ]


def record_problems(published: Published, ours: Published, numbers: Sequence[Compared]) -> Iterator[str]:
    """The numbers behind the figures, the checks and the explanations, against the recomputed ones."""
    for table, rows in ours.tables.items():
        if list(published.tables[table]) != list(rows):  # the JSON files refer to rows by their place
            yield f"{table} does not have the recomputed rows in their order."
            return
    for name, fits in _fits(ours).items():
        own = [found for found in numbers if found.analysis == name]
        problems = list(record_differences(published.record(name), ours.record(name), fits, own))
        if not problems:
            problems = _derived_problems(published, name, fits)
        for problem in problems:
            yield f"{record_name(name)}, {problem}."


def _fits(report: Published, analysis: str | None = None) -> dict[str, Sequence[Fit]]:
    names = list(report.manifest["analyses"]) if analysis is None else [analysis]
    files = report.contents([*report.table_names, *map(record_name, names)])
    return {name: own.fits for name, own in read_numbers(files, names).items()}


def _derived_problems(published: Published, analysis: str, ours: Sequence[Fit]) -> list[str]:
    """What other draws may change, and so cannot be compared value by value."""
    try:
        theirs = _fits(published, analysis)[analysis]
        problems = [problem for pair in zip(theirs, ours, strict=True) for problem in sketch_differences(*pair)]
    except (ValueError, LookupError, TypeError):
        return ["a value is not of the kind that its field takes"]
    return problems + list(_unfounded_verdicts(theirs))


def _unfounded_verdicts(fits: Sequence[Fit]) -> Iterator[str]:
    """Other draws may tip a verdict, but it must still be the one that its published numbers give."""
    by_label = {fit.label: fit for fit in fits}
    for fit in fits:
        if fit.explanation is None:
            continue
        for gap in fit.explanation.gaps:
            first, second = by_label[gap.reference].estimates[gap.index], fit.estimates[gap.index]
            implied = judged_gap(gap.index, gap.reference, first, second, gap.estimate, gap.width)
            if replace(implied, size=gap.size) != gap or not math.isclose(
                implied.size, gap.size, abs_tol=_SIZE_ROUNDING
            ):
                yield f"the verdict on the gap in {second.label} of {fit.label} does not follow from its numbers"
        for row in fit.explanation.verdicts:
            if bool(row.sensitive) != (row.size >= 1):
                term = fit.estimates[row.index].label
                yield f"the verdict on the sensitivity of {term} in {fit.label} does not follow from its numbers"


def _left_to_chance(ours: Published, numbers: Sequence[Compared]) -> Iterator[str]:
    for name, fits in _fits(ours).items():
        own = [found for found in numbers if found.analysis == name]
        if labels := [fit.label for fit in fits if other_draws(fit, own)]:
            yield (
                f"{name}: the draws of {listing(labels)} differ here, so their figures were checked only to within "
                "Monte Carlo error. Single steps of a trace, and a sampler's counts, could not be."
            )


def _implied(published: Published, ours: Published, recomputation: Recomputation) -> Published:
    """The appendix must name the manifest's software and code, or else the ones that have just reproduced it."""
    page = published.content("report.html") or b""
    provenance = {key: ours.manifest[key] for key in ("data", "code", "versions")}
    if ours.manifest["code"].encode() not in page:
        provenance["code"] = published.manifest["code"]
    if not all(f"{name} {version}".encode() in page for name, version in ours.manifest["versions"].items()):
        provenance["versions"] = published.manifest["versions"]
    names = _number_files(ours)
    if provenance.items() <= ours.manifest.items() and published.contents(names) == ours.contents(names):
        return ours
    return recomputation.redraw(published, names, ours.manifest["config"], provenance)


def _page_problems(published: Published, implied: Published) -> Iterator[str]:
    due = implied.manifest["outputs"]
    yield from _absences(published, [name for name in due if not _holds_numbers(name)])
    for name in published.manifest["outputs"]:
        content = published.content(name)
        if name not in due:
            yield f"The manifest lists {name}, which this run does not make."
        elif content is not None and not _holds_numbers(name):
            yield from page_differences(name, content, implied.content(name) or b"")


def _manifest_problems(published: Published, implied: Published) -> Iterator[str]:
    yield from differences(published.manifest["analyses"], implied.manifest["analyses"], f"{manifest.NAME}, analyses")


def _other_tools(published: Published, ours: Published) -> list[str]:
    theirs, own = published.manifest, ours.manifest
    tools = [tool for tool in _DRAWING if theirs["versions"].get(tool) != own["versions"][tool]]
    return tools if theirs["code"] == own["code"] else ["bothways", *tools]
