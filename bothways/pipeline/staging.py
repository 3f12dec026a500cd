"""A finished report as it waits under results/."""

import json
from collections.abc import Iterable, Iterator, Mapping
from zipfile import ZipFile, ZipInfo

from bothways.audit import manifest
from bothways.pipeline.files import FURTHER, PUBLISHED, STAGED, result
from bothways.serial import file_digest, replacing, write_bytes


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
