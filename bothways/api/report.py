"""The pipeline's report, made in this process and written to any folder."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from bothways.audit.paths import places, renamed
from bothways.config.schema import Config
from bothways.errors import InputError, listing
from bothways.pipeline import fingerprints
from bothways.pipeline.machines import describe_machine
from bothways.pipeline.publish import PUBLISHABLE
from bothways.pipeline.render import with_pages
from bothways.report.numbers import Results, write_numbers
from bothways.report.section import published_section
from bothways.report.subject import Subject
from bothways.results import manifest
from bothways.results.sketch import sketched
from bothways.serial import digest, file_digest, replacing


def report_files(config: Config, subjects: Sequence[Subject], digests: Mapping[str, str]) -> dict[str, bytes]:
    """By their names in the folder. `digests` are those of the data files, if the data came from files."""
    given = config.model_dump(mode="json", exclude_none=True)
    public_names = places(given)
    shown = Config(**renamed(given, public_names))
    results = {
        subject.name: Results(subject.design, [sketched(fit, config.level) for fit in subject.fits])
        for subject in subjects
    }
    numbers = write_numbers(results)
    sections = [published_section(numbers, name, analysis, config.level) for name, analysis in shown.analyses.items()]
    provenance = {
        "data": {public_names[name]: found for name, found in digests.items()},
        "code": fingerprints.code_digest(),
        "versions": fingerprints.all_versions(),
        "machine": describe_machine(),
    }
    return with_pages(numbers, shown, sections, provenance)


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replaces only an earlier report's files, and only those that nobody has edited. A refusal changes nothing."""
    earlier = _unedited_files(folder)
    subfolders = {parent for name in files for parent in (folder / name).parents}
    in_the_way = [path for path in sorted(subfolders) if os.path.lexists(path) and not path.is_dir()]
    for name, content in files.items():
        path = folder / name
        if os.path.lexists(path) and name not in earlier and not _has_digest(path, digest(content)):
            in_the_way.append(path)
    if in_the_way:
        raise InputError(
            f"bothways will not overwrite {listing(map(str, in_the_way))}, which it did not write or which has "
            "been edited since. Move it elsewhere, or choose another folder."
        )
    with ExitStack() as renames:  # all are written before any is renamed, and the manifest is renamed last
        for name in sorted(files, key=lambda name: name != manifest.NAME):
            renames.enter_context(replacing(folder / name)).write_bytes(files[name])
    for name in earlier - files.keys():
        (folder / name).unlink()
        with suppress(OSError):  # a subfolder stays while anything is in it
            (folder / name).parent.rmdir()


def _unedited_files(folder: Path) -> set[str]:
    listed = manifest.read_manifest(folder)
    if listed is None:
        return set()
    outputs = {name: found for name, found in listed["outputs"].items() if PUBLISHABLE.fullmatch(name)}
    return {manifest.NAME, *(name for name, found in outputs.items() if _has_digest(folder / name, found))}


def _has_digest(path: Path, expected: str) -> bool:
    return path.is_file() and not path.is_symlink() and file_digest(path) == expected
