"""Moves a finished report from results/ to reports/, without touching any file that bothways did not write."""

import json
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path

from bothways.audit import manifest
from bothways.errors import InputError, listing
from bothways.pipeline import files
from bothways.serial import file_digest, replacing, write_bytes

# The digests of what the last publication wrote or replaced. They identify its files even if it was killed.
_LEDGER = files.RESULTS / "bothways-published.json"


def is_published(job: str) -> bool:
    """Whether reports/ holds exactly this job's report, with every fit converged."""
    staged = _digests(job)
    published = manifest.read_manifest(files.REPORTS)
    return len(staged) == len(files.PUBLISHED) and staged == _digests() and not manifest.failed_fits(published or {})


def refuse_foreign_files(job: str) -> None:
    listed = manifest.read_manifest(files.REPORTS)
    names = {*listed["outputs"], manifest.NAME} if listed else set()
    known = _known_digests(job)
    foreign = [
        str(files.REPORTS / name) for name, found in _digests().items() if name not in names and found not in known
    ]
    if foreign:
        raise InputError(f"bothways did not write {listing(foreign)}, and will not overwrite it. Move it elsewhere.")


def publish(job: str) -> list[str]:
    """Returns a line for each file that had been edited, saying where it went."""
    refuse_foreign_files(job)
    current, staged, known = _digests(), _digests(job), _known_digests(job)
    messages = []
    for name, found in current.items():
        if found not in known and name != manifest.NAME:
            kept = files.RESULTS / "edited" / f"{found[:8]}-{name}"
            write_bytes(kept, (files.REPORTS / name).read_bytes())
            messages.append(f"{files.REPORTS / name} had been edited. That version is now {kept}.")
    write_bytes(_LEDGER, json.dumps(sorted({*staged.values(), *(known & set(current.values()))})).encode())
    for leftover in (path for name in files.PUBLISHED for path in files.REPORTS.glob(f"{name}.[0-9]*.part")):
        leftover.unlink()
    # All copies are made before the first rename. The stack unwinds in reverse, so the manifest lands last.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        with ExitStack() as renames:
            for name in reversed(files.PUBLISHED):
                if current.get(name) != staged[name]:
                    shutil.copyfile(files.result(job, name), renames.enter_context(replacing(files.REPORTS / name)))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    return messages


def prune(jobs: list[str]) -> None:
    """Delete the results and logs of jobs that this run no longer has."""
    for path, match in files.own_files():
        if match["job"] not in jobs:
            path.unlink(missing_ok=True)


def summary() -> str:
    """Any warnings, then where the report is."""
    published = manifest.read_manifest(files.REPORTS)
    warnings = [f"Warning: {line}" for line in (manifest.warnings_in(published) if published else [])]
    return "\n".join(
        [*warnings, *(f"Report: {(files.REPORTS / name).resolve()}" for name in ("report.pdf", "report.html"))]
    )


def _digests(job: str | None = None) -> dict[str, str]:
    """Of a job's staged report, or of the published one."""
    paths: dict[str, Path] = {
        name: files.result(job, name) if job else files.REPORTS / name for name in files.PUBLISHED
    }
    return {name: file_digest(path) for name, path in paths.items() if path.is_file()}


def _known_digests(job: str) -> set[str]:
    listed = manifest.read_manifest(files.REPORTS)
    ledger = json.loads(_LEDGER.read_bytes()) if _LEDGER.exists() else []
    return {*ledger, *_digests(job).values(), *(listed["outputs"].values() if listed else ())}
