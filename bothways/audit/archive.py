"""Zip files: written the same way every time, and unpacked without trusting them."""

import shutil
import stat
import zlib
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from bothways.audit.paths import REPORTS, stays_inside
from bothways.errors import InputError, quoted, storage_problem
from bothways.serial import replacing

MOST_ENTRIES = 50_000
MOST_BYTES = 20_000_000_000
MOST_REPORT_BYTES = 500_000_000  # for each file, as these are read whole
MOST_GROWTH, ANY_GROWTH_BELOW = 200, 50_000_000
_ZIP64_FROM = 2_000_000_000

Content = bytes | Path


def write_archive(path: Path, entries: Mapping[str, Content]) -> None:
    with replacing(path) as scratch:
        for method in (ZIP_DEFLATED, ZIP_STORED):  # very repetitive data would look like a zip bomb
            if _write(scratch, entries, method) <= _most_bytes(scratch):
                break


def _write(path: Path, entries: Mapping[str, Content], method: int) -> int:
    """Returns the unpacked size."""
    # zlib's default level takes six times as long on a table of numbers, to save a tenth.
    with ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, content in sorted(entries.items()):
            source = BytesIO(content) if isinstance(content, bytes) else content.open("rb")
            # An entry opened by name is dated 1980, the earliest that the format has.
            with source, archive.open(name, "w", force_zip64=size_of(content) > _ZIP64_FROM) as target:
                shutil.copyfileobj(source, target)
            entry = archive.getinfo(name)
            entry.create_system, entry.external_attr = 3, (stat.S_IFREG | 0o644) << 16
        return sum(entry.file_size for entry in archive.infolist())


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def unpack(path: Path, folder: Path) -> None:
    """Only plain files come out, and only inside `folder`."""
    try:
        with ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
            _check(entries, _most_bytes(path))
            for entry in entries:
                (folder / entry.filename).parent.mkdir(parents=True, exist_ok=True)
                # The reader stops at the size that the entry declares.
                with archive.open(entry) as source, (folder / entry.filename).open("xb") as target:
                    shutil.copyfileobj(source, target)
    except InputError as error:
        raise InputError(f"{quoted(path)} is refused: {error}") from None
    except (BadZipFile, OSError, EOFError, ValueError, RuntimeError, zlib.error) as error:
        if storage_problem(error):
            raise
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{quoted(path)} cannot be unpacked as a bundle ({reason}). Get a fresh copy.") from None


def _most_bytes(path: Path) -> int:
    return min(max(MOST_GROWTH * path.stat().st_size, ANY_GROWTH_BELOW), MOST_BYTES)


def _check(entries: list[ZipInfo], most_bytes: int) -> None:
    if len(entries) > MOST_ENTRIES:
        raise InputError(f"it has more than the limit of {MOST_ENTRIES:,} entries.")
    if sum(entry.file_size for entry in entries) > most_bytes:
        raise InputError(f"it would unpack to more than the limit of {most_bytes:,} bytes for an archive of its size.")
    seen = set()
    for entry in entries:
        name, path = quoted(entry.filename), PurePosixPath(entry.filename)
        if not stays_inside(entry.filename):
            raise InputError(f"the entry {name} points outside the bundle.")
        if stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG):
            raise InputError(f"the entry {name} is a link or a device, not a file.")
        if entry.compress_type not in (ZIP_DEFLATED, ZIP_STORED):  # Python unpacks the others without a bound
            raise InputError(f"the entry {name} is compressed by another method than deflate.")
        if path.parts[0] == REPORTS and entry.file_size > MOST_REPORT_BYTES:
            raise InputError(f"the entry {name} is larger than the limit of {MOST_REPORT_BYTES:,} bytes.")
        if path in seen:
            raise InputError(f"the entry {name} is there twice.")
        seen.add(path)
