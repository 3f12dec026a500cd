"""`bothways verify`: does a published report follow from its data?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bothways.audit.compare import Compared, Standard, compare_tables
from bothways.audit.corrections import with_later_releases
from bothways.audit.inputs import differences, differing_inputs
from bothways.audit.outcome import Outcome, changed_conclusions, resolution
from bothways.audit.pages import page_differences
from bothways.audit.published import Published
from bothways.audit.records import other_draws, record_differences, sketch_differences
from bothways.cli.project import as_folder, open_project, scratch_folder
from bothways.cli.recompute import Recomputation
from bothways.errors import listing
from bothways.pipeline.files import PUBLISHED
from bothways.report.numbers import read_numbers
from bothways.results import Fit, manifest
from bothways.results.tables import RECORD, TABLES, record_name
from bothways.sensitivity.verdicts import judged_gap

_OTHER_TOOLS = (
    "Another version of {tools} made this report, and may word or draw it differently. Use that, or --tables-only."
)
_FORMAT_1 = "The pages of a report in format 1 can be verified only by its own release. Use that, or --tables-only."
_NOT_IN_EXTRACTS = (
    "That the extracts come from the files whose hashes the report gives, and that the rows left out, their counts "
    "and any lagged values are right. To check these, give the original files with --data."
)
_SIZE_ROUNDING = 1e-3  # of the threshold of agreement
_DRAWING = ("matplotlib", "typst", "python-docx")


def verify_target(target: Path, config: Path | None, data: Sequence[Path], tables_only: bool, cores: int) -> Outcome:
    with scratch_folder() as scratch:
        folder = as_folder(target, scratch / "bundle")
        project = open_project(folder, config, data, sealed=folder != target)
        recomputation = Recomputation(scratch, cores)
        outcome = judge(project.published, recomputation.run(project), recomputation, tables_only)
    outcome = replace(outcome, notes=[*project.notes, *outcome.notes])
    if project.extracts:
        # The hashes that an extract gives are its own word, so their agreement is no finding.
        inputs = {name: found for name, found in outcome.inputs.items() if found or name != "data"}
        return replace(outcome, from_extracts=True, inputs=inputs, unchecked=[_NOT_IN_EXTRACTS, *outcome.unchecked])
    return outcome


def judge(published: Published, ours: Published, recomputation: Recomputation, tables_only: bool = False) -> Outcome:
    inputs = differing_inputs(published.manifest, ours.manifest)
    # With other data or another config the verdict is settled, and tolerances show which changes matter.
    exact = not any(inputs.values())
    standard = Standard.BYTES if exact else Standard.AUDIT
    numbers = compare_tables(published.tables, ours.tables, ours.manifest["config"], standard)
    if not exact:
        numbers = with_later_releases(numbers, published, ours)
    problems = [*_input_problems(inputs), *_file_problems(published, ours, tables_only)]
    if exact:
        problems += _byte_problems(published, ours, tables_only)
    outcome = Outcome(
        "verify",
        numbers,
        changed_conclusions(published, ours, numbers),
        inputs,
        resolution(numbers, ours.tables),
        identical_bytes=exact and not (problems or tables_only),
        pages_checked=exact and not tables_only,
        problems=problems,
        notes=list(_notes(published, ours)),
    )
    if exact:
        return outcome
    if tables_only or not outcome.passed:
        return replace(outcome, unchecked=["The pages, and all other files but the tables."])
    problems = list(record_problems(published, ours, numbers))
    if not problems:
        problems = list(_page_problems(published, _implied(published, ours, recomputation)))
    if problems and (tools := _other_tools(published, ours)):
        outcome = replace(outcome, notes=[*outcome.notes, _OTHER_TOOLS.format(tools=listing(tools))])
    return replace(outcome, problems=problems, unchecked=list(_left_to_chance(ours, numbers)), pages_checked=True)


def _input_problems(inputs: dict[str, list[str]]) -> Iterator[str]:
    if inputs["data"]:
        yield "These are not the data that the manifest names."
    if inputs["config"]:
        yield "This is not the config that the manifest holds. If the report came from another file, give --config."


def _number_files(report: Published) -> list[str]:
    return [name for name in report.manifest["outputs"] if name in TABLES or RECORD.fullmatch(name)]


def _file_problems(published: Published, ours: Published, tables_only: bool) -> Iterator[str]:
    """Which figures and tables are due depends on the published numbers, so that is settled with the pages."""
    for name in published.edited():
        yield f"{name} does not have the hash that the manifest gives."
    if tables_only:
        due = ours.table_names
    elif published.manifest["format_version"] < manifest.FORMAT_VERSION:
        yield _FORMAT_1
        return
    else:
        due = [*_number_files(ours), *(name for name in PUBLISHED if name not in (*TABLES, manifest.NAME))]
    yield from _absences(published, due)


def _absences(published: Published, due: Sequence[str]) -> Iterator[str]:
    for name in due:
        if name not in published.manifest["outputs"]:
            yield f"The manifest does not list {name}."
        elif published.content(name) is None:
            yield f"{name} is missing."


def _byte_problems(published: Published, ours: Published, tables_only: bool) -> Iterator[str]:
    names = ours.table_names if tables_only else [*ours.manifest["outputs"], manifest.NAME]
    differing = [name for name in names if published.content(name) != ours.content(name)]
    if differing:
        yield f"This is the report's own environment, where every byte repeats, but not so in {listing(differing)}."
    if differing and not tables_only:
        yield from _page_problems(published, ours)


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
    files = _contents(report, [*report.table_names, *map(record_name, names)])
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
    if provenance.items() <= ours.manifest.items() and _contents(published, names) == _contents(ours, names):
        return ours
    return recomputation.redraw(published, names, ours.manifest["config"], provenance)


def _page_problems(published: Published, implied: Published) -> Iterator[str]:
    due = implied.manifest["outputs"]
    yield from _absences(published, [name for name in due if name not in PUBLISHED])
    for name in published.manifest["outputs"]:
        content = published.content(name)
        if name not in due:
            yield f"The manifest lists {name}, which this run does not make."
        elif content is not None and name not in TABLES:
            yield from page_differences(name, content, implied.content(name) or b"")
    yield from differences(published.manifest["analyses"], implied.manifest["analyses"], f"{manifest.NAME}, analyses")


def _other_tools(published: Published, ours: Published) -> list[str]:
    theirs, own = published.manifest, ours.manifest
    tools = [tool for tool in _DRAWING if theirs["versions"].get(tool) != own["versions"][tool]]
    return tools if theirs["code"] == own["code"] else ["bothways", *tools]


def _contents(reports: Published, names: Sequence[str]) -> dict[str, bytes]:
    return {name: content for name in names if (content := reports.content(name)) is not None}


def _notes(published: Published, ours: Published) -> Iterator[str]:
    if failed := manifest.failed_fits(ours.manifest):
        yield f"These fits did not converge, so their numbers are unreliable even if they repeat: {'; '.join(failed)}."
    if unlisted := [name for name in published.unlisted() if name not in ours.manifest["outputs"]]:
        yield f"Not part of the report, and not checked: {listing(unlisted)}."
