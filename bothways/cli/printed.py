"""`bothways verify --published`: the numbers that a paper prints, against the recomputed ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from bothways.audit.outcome import Outcome, PrintedNumber
from bothways.audit.published import Published
from bothways.audit.summary import links, printed_verdict, report_verdict
from bothways.checks.published import all_consistent, compare, matching_convention
from bothways.cli.project import check_output
from bothways.cli.recompute import Recomputation
from bothways.config.loading import read_yaml, validate_config, validated
from bothways.config.options import PublishedTable
from bothways.errors import InputError, located, quoted, suggestion
from bothways.report.numbers import read_numbers
from bothways.report.parts.published import checked
from bothways.report.subject import Subject
from bothways.results import manifest
from bothways.results.tables import record_name
from bothways.serial import file_digest, write_bytes

PrintedTables = dict[str, dict[str, PublishedTable]]
"""By analysis, and then by fit."""
_MOST_PROBLEMS = 8
_SHAPE = "ANALYSIS: {FIT: {terms: {TERM: {estimate: 1.20, sd: 0.35}}}}"


@dataclass(frozen=True)
class Paper:
    """The file of its printed numbers, and where the page of the check is to go."""

    numbers: Path
    page: Path


def paper_at(numbers: Path, page: Path | None) -> Paper:
    """Refuses a page that would replace a file of the user's, or lie in a report."""
    if not numbers.is_file():
        raise InputError(f"there is no file {quoted(numbers)}. --published takes a YAML file such as {_SHAPE}.")
    page = page or numbers.with_name(f"{numbers.stem}-check.html")
    with located("--page"):
        if any(map(manifest.read_manifest, page.resolve().parents)):
            raise InputError(f"{quoted(page)} is in a folder of reports, which an audit leaves alone. Name another.")
        check_output(page, "an unedited page", _is_own_page)
    return Paper(numbers, page)


def read_printed(path: Path, config: Mapping[str, Any]) -> PrintedTables:
    """Terms are left for `printed_subjects`, as some exist only once a model is fitted."""
    analyses = config["analyses"]
    with located(str(path)):
        given = read_yaml(path)
        if not isinstance(given, dict) or not given:
            raise InputError(f"expected analyses with their printed numbers, such as {_SHAPE}.")
        tables: PrintedTables = {}
        for name, fits in given.items():
            if name not in analyses:
                raise InputError(f"the report has no analysis {quoted(name)}. {suggestion(str(name), analyses)}")
            with located(name):
                tables[name] = _read_tables(fits, list(analyses[name]["fits"]))
    return tables


def _read_tables(given: Any, labels: Sequence[str]) -> dict[str, PublishedTable]:
    if not isinstance(given, dict) or not given:
        raise InputError(f"expected fits with their printed numbers, such as {_SHAPE}.")
    tables = {}
    for label, table in given.items():
        if label not in labels:
            raise InputError(f"the analysis has no fit {quoted(label)}. {suggestion(str(label), labels)}")
        with located(label):
            tables[label] = validated(PublishedTable, table)
            for term, numbers in tables[label].terms.items():
                if not numbers.model_dump(exclude_none=True):
                    raise InputError(f"{quoted(term)} has no number. Give its estimate, sd, lower or upper.")
    return tables


def own_subjects(report: Published) -> list[Subject]:
    """The analyses whose config has a `published` key."""
    analyses = report.manifest["config"]["analyses"]
    return _subjects(report, [name for name, analysis in analyses.items() if analysis.get("published")])


def printed_subjects(tables: PrintedTables, ours: Published, recomputation: Recomputation) -> list[Subject]:
    """The recomputed analyses, as if these tables were under their `published` keys."""
    from bothways.methods.conventions import conventions  # slow to import, and plain `verify` fits nothing itself

    subjects = []
    for subject in _subjects(ours, list(tables)):
        analysis = subject.analysis.model_copy(update={"published": tables[subject.name]})
        fits = []
        for fit in subject.fits:
            if fit.label not in analysis.published:
                fits.append(fit)
                continue
            with located(f"{subject.name}: {fit.label}"):
                agrees = all_consistent(compare(analysis.published[fit.label], fit, subject.level))
            has_conventions = fit.label in analysis.published_errors and fit.status == "ok" and not analysis.impute
            if has_conventions and not agrees:
                tried = conventions(recomputation.design(subject.name), analysis.fits[fit.label])
                fits.append(replace(fit, conventions=tried))
            else:
                fits.append(fit)
        subjects.append(replace(subject, analysis=analysis, fits=fits))
    return subjects


def _subjects(report: Published, names: Sequence[str]) -> list[Subject]:
    if not names:
        return []
    config = validate_config(report.manifest["config"])
    files = report.contents([*report.table_names, *map(record_name, names)])
    return [
        Subject(name, config.analyses[name], own.design, own.fits, config.level)
        for name, own in read_numbers(files, names).items()
    ]


def printed_numbers(subjects: Sequence[Subject]) -> Iterator[PrintedNumber]:
    for subject in subjects:
        for fit, comparisons in checked(subject):
            match = matching_convention(subject.analysis.published[fit.label], fit, subject.level)
            for one in comparisons:
                yield PrintedNumber(
                    subject.name,
                    fit.label,
                    one.estimate.label,
                    one.summary,
                    one.printed,
                    one.ours,
                    one.allowance,
                    one.consistent,
                    convention=match.convention.name if match else "",
                    could_be_chance=match is not None and not match.is_firm,
                )


def write_page(
    page: Path, outcome: Outcome, subjects: Sequence[Subject], target: Path, theirs: Published, ours: Published
) -> None:
    """It names the bundle by its file name and hash, since its path is the auditor's own business."""
    from bothways.report.html import render_html
    from bothways.report.printed_check import Audited, printed_check

    if target.is_file():
        source = ("Bundle", target.name), ("SHA-256 of the bundle", file_digest(target))
    else:
        listed = file_digest(theirs.folder / manifest.NAME)
        source = ("Folder", target.resolve().name), (f"SHA-256 of its {manifest.NAME}", listed)
    hashed = "SHA-256 that the bundle gives for" if outcome.from_extracts else "SHA-256 of"
    facts = [
        ("Report", ours.manifest["config"]["title"]),
        *source,
        *((f"{hashed} {name}", found) for name, found in ours.manifest["data"].items()),
        ("Made with", f"bothways {theirs.release}"),
        ("Recomputed with", f"bothways {ours.release}, seed {ours.manifest['config']['seed']}"),
    ]
    standing = [report_verdict(outcome), *links(outcome), *outcome.problems[:_MOST_PROBLEMS]]
    if len(outcome.problems) > _MOST_PROBLEMS:
        standing.append(f"These are the first of {len(outcome.problems):,} problems.")
    standing += [f"Not checked: {text}" for text in outcome.unchecked]
    content = render_html(printed_check(subjects, Audited(printed_verdict(outcome), facts, standing))).encode()
    write_bytes(page.resolve(), content + _seal(content))


def _seal(content: bytes) -> bytes:
    """The last line, by which a later check knows that nobody has edited the page."""
    return f"\n<!-- bothways verify --published {sha256(content).hexdigest()} -->\n".encode()


def _is_own_page(path: Path) -> bool:
    page = path.read_bytes()
    content = page[: -len(_seal(b""))]
    return page == content + _seal(content)
