"""`bothways verify`: does a published report follow from its data?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bothways.audit.compare import Compared, Standard, Verdict, compare_tables
from bothways.audit.inputs import differences, differing_inputs
from bothways.audit.outcome import Outcome, changed_conclusions, resolution
from bothways.audit.pages import PageCheck, is_separate
from bothways.audit.published import Published
from bothways.cli.project import as_folder, open_project, scratch_folder
from bothways.cli.recompute import Recomputation
from bothways.errors import listing
from bothways.results import manifest
from bothways.results.tables import TABLES

_MOST_RESEEDS = 4
_OTHER_CODE = "Other code made this report, and may word it differently. Use that release, or --tables-only."
_NOT_IN_EXTRACTS = (
    "That the extracts come from the files whose hashes the report gives, and that the rows left out, their counts "
    "and any lagged values are right. To check these, give the original files with --data."
)
_DRAWING = ("matplotlib", "typst")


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
    made = list(ours.manifest["outputs"]) if exact else _expected_names(published, ours)
    names = ours.table_names if tables_only else [*made, manifest.NAME]
    outcome = Outcome(
        "verify",
        numbers,
        changed_conclusions(published, ours, numbers),
        inputs,
        resolution(numbers, ours.tables),
        problems=[*_input_problems(inputs), *_file_problems(published, made, names, tables_only)],
        notes=list(_notes(published, ours)),
    )
    if exact:
        problems = [*outcome.problems, *_byte_problems(published, ours, names)]
        return replace(
            outcome, problems=problems, identical_bytes=not (problems or tables_only), pages_checked=not tables_only
        )
    if tables_only or not outcome.passed:
        if inputs["code"] and outcome.problems and not tables_only:
            outcome = replace(outcome, notes=[*outcome.notes, _OTHER_CODE])
        return replace(outcome, unchecked=["The pages, and all other files but the tables."])
    by_chance = _drawn_by_chance(numbers)
    check = _check_pages(published, ours, names, recomputation, by_chance)
    problems = [*check.mismatches(), *_separate_file_problems(made, check.expected_names)]
    same_tools = all(published.manifest["versions"].get(tool) == ours.manifest["versions"][tool] for tool in _DRAWING)
    if same_tools and not (problems or by_chance or inputs["code"]):
        problems += check.moved_shapes()
    if problems and inputs["code"]:
        problems.insert(0, _OTHER_CODE)
    return replace(outcome, problems=problems, unchecked=list(check.unchecked()), pages_checked=True)


def _input_problems(inputs: dict[str, list[str]]) -> Iterator[str]:
    if inputs["data"]:
        yield "These are not the data that the manifest names."
    if inputs["config"]:
        yield "This is not the config that the manifest holds. If the report came from another file, give --config."


def _expected_names(published: Published, ours: Published) -> list[str]:
    """Other digits can split a table differently, so which separate files are due is settled with the pages."""
    fixed = [name for name in ours.manifest["outputs"] if not is_separate(name)]
    return [*fixed, *filter(is_separate, published.manifest["outputs"])]


def _separate_file_problems(listed: Sequence[str], implied: Sequence[str]) -> Iterator[str]:
    theirs, ours = set(filter(is_separate, listed)), set(filter(is_separate, implied))
    yield from (f"The manifest does not list {name}." for name in sorted(ours - theirs))
    yield from (f"The manifest lists {name}, which this run does not make." for name in sorted(theirs - ours))


def _file_problems(published: Published, made: list[str], names: list[str], tables_only: bool) -> Iterator[str]:
    listed = published.manifest["outputs"]
    yield from (f"{name} is missing." for name in names if published.content(name) is None)
    yield from (f"{name} does not have the hash that the manifest gives." for name in published.edited())
    yield from (f"The manifest does not list {name}." for name in names if name in made and name not in listed)
    if not tables_only:
        yield from (f"The manifest lists {name}, which this run does not make." for name in listed if name not in made)


def _byte_problems(published: Published, ours: Published, names: list[str]) -> Iterator[str]:
    theirs = _contents(published, names)
    differing = [name for name, content in theirs.items() if content != ours.content(name)]
    if differing:
        yield f"This is the report's own environment, where every byte repeats, but not so in {listing(differing)}."
    pages = [name for name in differing if name not in (*TABLES, manifest.NAME)]
    yield from PageCheck(_contents(published, pages), _contents(ours, pages)).mismatches()
    yield from differences(published.manifest["analyses"], ours.manifest["analyses"], f"{manifest.NAME}, analyses")


def _check_pages(
    published: Published, ours: Published, names: list[str], recomputation: Recomputation, by_chance: set[str]
) -> PageCheck:
    pages = _contents(published, [name for name in names if name not in TABLES])
    provenance = _provenance_shown(pages["report.html"], published, ours)
    check = PageCheck(pages, recomputation.implied_by(published, provenance, by_chance))
    # The tables do not hold all that comes from the draws. Other seeds show which parts of a page those are.
    for reseed in range(1, _MOST_RESEEDS + 1):
        if by_chance and check.mismatches():
            check.allow_for(recomputation.implied_by(published, provenance, by_chance, reseed))
    return check


def _drawn_by_chance(numbers: Sequence[Compared]) -> set[str]:
    """The analyses that do not show our draws in their tables. The same seed usually repeats them on any machine."""
    sampled = [number for number in numbers if number.sampled]
    unwitnessed = {number.analysis for number in numbers} - {number.analysis for number in sampled}
    return unwitnessed | {number.analysis for number in sampled if number.verdict is Verdict.MONTE_CARLO}


def _provenance_shown(page: bytes, published: Published, ours: Published) -> dict[str, Any]:
    """The appendix must name the manifest's software and code, or else the ones that have just reproduced it."""
    own = {"code": [ours.manifest["code"]], "versions": list(map(" ".join, ours.manifest["versions"].items()))}
    return {key: published.manifest[key] for key, texts in own.items() if not all(t.encode() in page for t in texts)}


def _contents(reports: Published, names: Sequence[str]) -> dict[str, bytes]:
    return {name: content for name in names if (content := reports.content(name)) is not None}


def _notes(published: Published, ours: Published) -> Iterator[str]:
    if failed := manifest.failed_fits(ours.manifest):
        yield f"These fits did not converge, so their numbers are unreliable even if they repeat: {'; '.join(failed)}."
    if unlisted := [name for name in published.unlisted() if name not in ours.manifest["outputs"]]:
        yield f"Not part of the report, and not checked: {listing(unlisted)}."
