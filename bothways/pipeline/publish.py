"""Moves a finished report from results/ to reports/, without touching any file that bothways did not write."""

import json
import os
import re
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from bothways.errors import InputError, listing
from bothways.pipeline import files
from bothways.pipeline.files import FURTHER, PUBLISHED, STAGED, result
from bothways.results import manifest
from bothways.results.tables import RECORD
from bothways.serial import file_digest, remove, replacing, write_bytes

PUBLISHABLE = re.compile(
    "|".join(map(re.escape, (*PUBLISHED, "simulation.csv")))
    + r"|figures/[a-z0-9_-]+\.svg|tables/[A-Za-z0-9_-]+\.(?:csv|tex|md|docx)|"
    + RECORD.pattern
)
# The names and digests of what the last publication wrote or replaced. They identify its files even if it was killed.
_LEDGER = files.RESULTS / "bothways-ledger.json"
_HALF_WRITTEN = re.compile(rf"({PUBLISHABLE.pattern})\.\d+\.part")


def is_published(job: str) -> bool:
    """Whether reports/ holds exactly this job's report, with every fit converged."""
    staged, published = staged_digests(job), manifest.read_manifest(files.REPORTS)
    return bool(staged) and staged == _digests(staged) and not manifest.failed_fits(published or {})


def write_receipt(job: str) -> None:
    """In the format of `sha256sum --check`."""
    lines = [f"{found}  {files.REPORTS / name}\n" for name, found in staged_digests(job).items()]
    write_bytes(files.RECEIPT, "".join(lines).encode())


def refuse_foreign_files(job: str) -> None:
    """Before the report is staged, only the names that every report has can be checked."""
    names, own = list(staged_digests(job) or files.PUBLISHED), _own_files(job)
    paths = [files.REPORTS / name for name in names if name not in own]
    paths += [folder for folder in sorted({path.parent for path in paths}) if not folder.is_dir()]
    if foreign := [str(path) for path in paths if os.path.lexists(path)]:
        raise InputError(f"bothways did not write {listing(foreign)}, and will not overwrite it. Move it elsewhere.")


def publish(job: str) -> list[str]:
    """Returns a line for each file that had been edited, saying where it went."""
    refuse_foreign_files(job)
    current, staged, known = _own_files(job), staged_digests(job), _known(job)
    edited = [item for item in current.items() if item not in known and item[0] != manifest.NAME]
    messages = [_keep(name, found) for name, found in edited]
    write_bytes(_LEDGER, json.dumps(sorted({*staged.items(), *(known & set(current.items()))})).encode())
    for leftover in list(files.REPORTS.rglob("*.part")):
        if _HALF_WRITTEN.fullmatch(leftover.relative_to(files.REPORTS).as_posix()):
            leftover.unlink()
    # A signal mask would shield only this thread, and a forked job has two.
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in endings}
    try:
        _swap(job, [name for name in staged if current.get(name) != staged[name]], current.keys() - staged)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return messages


def _swap(job: str, changed: list[str], stale: Iterable[str]) -> None:
    """All copies are made before the first rename. Then the stale files go, and the manifest lands last."""
    with ExitStack() as last:
        with ExitStack() as renames:
            for name, content in staged_contents(job, changed):
                stack = last if name == manifest.NAME else renames
                stack.enter_context(replacing(files.REPORTS / name)).write_bytes(content)
        for path in (files.REPORTS / name for name in stale):
            path.unlink()
            with suppress(OSError):  # the folder stays while anything is in it
                path.parent.rmdir()


def _keep(name: str, found: str) -> str:
    kept = files.RESULTS / "edited" / f"{found[:8]}-{Path(name).name}"
    write_bytes(kept, (files.REPORTS / name).read_bytes())
    return f"{files.REPORTS / name} had been edited. That version is now {kept}."


def prune(jobs: list[str]) -> None:
    """Delete the results and logs of jobs that this run no longer has."""
    kept = set(jobs)
    for path, match in files.own_files():
        if match["job"] not in kept:
            remove(path)


def summary() -> str:
    """Any warnings, then where the report is."""
    published = manifest.read_manifest(files.REPORTS)
    warnings = [f"Warning: {line}" for line in (manifest.warnings_in(published) if published else [])]
    return "\n".join(
        [*warnings, *(f"Report: {(files.REPORTS / name).resolve()}" for name in ("report.pdf", "report.html"))]
    )


def _digests(names: Iterable[str]) -> dict[str, str]:
    """Of those that are in reports/."""
    return {name: file_digest(path) for name in names if (path := files.REPORTS / name).is_file()}


def _known(job: str) -> set[tuple[str, str]]:
    """The name and digest of each file that bothways is known to have made."""
    listed = manifest.read_manifest(files.REPORTS)
    ledger = json.loads(_LEDGER.read_bytes()) if _LEDGER.exists() else []
    outputs = listed["outputs"] if listed else {}
    return {(name, str(found)) for name, found in (*ledger, *staged_digests(job).items(), *outputs.items())}


def _own_files(job: str) -> dict[str, str]:
    """The digests of our files in reports/, edited or not. No manifest can claim a name that bothways never gives."""
    listed, known = manifest.read_manifest(files.REPORTS), _known(job)
    names = {*listed["outputs"], manifest.NAME} if listed else set()
    present = _digests(filter(PUBLISHABLE.fullmatch, sorted({*names, *(name for name, _ in known)})))
    return {name: found for name, found in present.items() if name in names or (name, found) in known}


def stage(job: str, report: Mapping[str, bytes]) -> None:
    with replacing(result(job, FURTHER)) as scratch, ZipFile(scratch, "w") as archive:
        for name in (name for name in report if name not in PUBLISHED):
            archive.writestr(ZipInfo(name), report[name])
    for name in PUBLISHED:
        write_bytes(result(job, name), report[name])


def staged_digests(job: str) -> dict[str, str]:
    """By name in reports/, the manifest last. Empty unless the whole report is staged."""
    if not all(result(job, name).is_file() for name in STAGED):
        return {}
    path = result(job, manifest.NAME)
    return json.loads(path.read_bytes())["outputs"] | {manifest.NAME: file_digest(path)}


def staged_contents(job: str, names: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    with ZipFile(result(job, FURTHER)) as archive:
        for name in names:
            yield name, result(job, name).read_bytes() if name in PUBLISHED else archive.read(name)
