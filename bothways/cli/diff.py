"""`bothways diff`: what changed between two reports."""

from collections import Counter
from pathlib import Path

from bothways.audit.compare import Standard, compare_tables
from bothways.audit.corrections import with_later_releases
from bothways.audit.inputs import differing_inputs
from bothways.audit.outcome import Outcome, changed_conclusions, resolution
from bothways.audit.published import Published, open_reports
from bothways.cli.project import as_folder, scratch_folder
from bothways.errors import InputError, quoted


def diff_reports(old_target: Path, new_target: Path) -> Outcome:
    with scratch_folder() as scratch:
        old, new = _opened(old_target, scratch / "old"), _opened(new_target, scratch / "new")
        chains = Counter(old.chains) | Counter(new.chains)  # the greater of each
        numbers = compare_tables(old.tables, new.tables, new.manifest["config"], Standard.PEERS, chains)
        numbers = with_later_releases(numbers, old, new)
        return Outcome(
            "diff",
            numbers,
            changed_conclusions(old, new, numbers),
            differing_inputs(old.manifest, new.manifest),
            resolution(numbers, new.tables),
            unchecked=["The pages, and all other files but the CSV files of numbers."],
            notes=[
                f"The {side} {name} does not have the hash that its manifest gives, so it was changed later."
                for side, reports in (("old", old), ("new", new))
                for name in reports.edited()
            ],
        )


def _opened(target: Path, scratch: Path) -> Published:
    reports = open_reports(as_folder(target, scratch))
    for name in reports.table_names:
        if not reports.content(name):
            raise InputError(f"{quoted(target)} has no {name}, or it is empty. Give a complete folder of reports.")
    return reports
