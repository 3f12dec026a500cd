"""A bundle as a zip file with an RO-Crate: written the same way every time, and unpacked without trusting it."""

import json
import shutil
import stat
import zlib
from collections.abc import Collection, Mapping
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from bothways.audit.paths import CONFIG, CRATE, EXTRACTS, README, REPORTS, stays_inside
from bothways.errors import InputError, quoted, storage_problem
from bothways.serial import digest, file_digest, replacing

MOST_ENTRIES = 50_000
MOST_BYTES = 20_000_000_000
MOST_REPORT_BYTES = 500_000_000  # for each file, as these are read whole
MOST_GROWTH, ANY_GROWTH_BELOW = 200, 50_000_000
_ZIP64_FROM = 2_000_000_000

Content = bytes | Path
BUNDLE_FORMAT = 2
_SPECIFICATION = "https://w3id.org/ro/crate/1.1"
# Not from `mimetypes`, whose answers depend on the machine.
_FORMATS = {
    ".bib": "application/x-bibtex",
    ".csv": "text/csv",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".html": "text/html",
    ".json": "application/json",
    ".md": "text/markdown",
    ".parquet": "application/vnd.apache.parquet",
    ".pdf": "application/pdf",
    ".py": "text/x-python",
    ".svg": "image/svg+xml",
    ".tex": "application/x-tex",
    ".tsv": "text/tab-separated-values",
    ".txt": "text/plain",
    ".yaml": "application/yaml",
}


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


def describe_crate(
    manifest: Mapping[str, Any],
    entries: Mapping[str, Content],
    data: Mapping[str, str],
    chain: Mapping[str, str],
    date: str,
    terms: str,
) -> bytes:
    """`data` and `chain` map each of their files' places to its SHA-256, whether or not it is among the entries."""
    data = {**data, **chain}
    withheld = {f"#withheld/{quote(name)}": name for name in data if name not in entries}
    packed = [name for name in entries if name in data or name.startswith(f"{EXTRACTS}/")]
    graph = [
        {"@id": CRATE, "@type": "CreativeWork", "conformsTo": {"@id": _SPECIFICATION}, "about": {"@id": "./"}},
        {
            "@id": "./",
            "@type": "Dataset",
            "name": manifest["config"].get("title", "Report"),
            "description": "A regression report made by bothways, with what is needed to verify it.",
            "datePublished": date,
            "license": terms,
            "version": BUNDLE_FORMAT,
            "hasPart": _links(entries),
            "mentions": {"@id": "#run"},
        },
        {
            "@id": "#run",
            "@type": "CreateAction",
            "name": "bothways run",
            "instrument": {"@id": "#bothways"},
            "object": [*_links([CONFIG, *packed]), *({"@id": i} for i in withheld)],
            "result": _links([name for name in entries if name.startswith(f"{REPORTS}/")]),
        },
        {
            "@id": "#bothways",
            "@type": "SoftwareApplication",
            "name": "bothways",
            "url": f"{README}#verify-the-report",  # it has no public address; this says how to get it
            "version": manifest["versions"].get("bothways", ""),
            "identifier": f"sha256:{manifest['code']}",
        },
        *(_file(name, entries[name]) for name in sorted(entries)),
        *({"@id": i, "@type": "CreativeWork", "name": name, "sha256": data[name]} for i, name in withheld.items()),
    ]
    context = [f"{_SPECIFICATION}/context", {"sha256": "http://schema.org/sha256"}]
    return (json.dumps({"@context": context, "@graph": graph}, indent=2, ensure_ascii=False) + "\n").encode()


def is_bundle(path: Path) -> bool:
    """Whether bothways wrote this archive, and nobody has added to it."""
    try:
        with ZipFile(path) as archive:
            described = {entity["@id"] for entity in json.loads(archive.read(CRATE))["@graph"]}
            return {"#bothways", *map(quote, archive.namelist())} <= described
    except (BadZipFile, ValueError, LookupError, TypeError, RuntimeError):
        return False


def listed_hashes(folder: Path) -> dict[str, str]:
    """What the crate of an unpacked bundle says of its files."""
    try:
        graph = json.loads((folder / CRATE).read_bytes())["@graph"]
        return {entity["name"]: entity["sha256"] for entity in graph if entity["@type"] == "File"}
    except (ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"{CRATE} is damaged. Get a fresh copy.") from None


def _links(names: Collection[str]) -> list[dict[str, str]]:
    return [{"@id": quote(name)} for name in sorted(names)]


def _file(name: str, content: Content) -> dict[str, str]:
    return {
        "@id": quote(name),
        "@type": "File",
        "name": name,
        "encodingFormat": _FORMATS.get(PurePosixPath(name).suffix.lower(), "application/octet-stream"),
        "contentSize": str(size_of(content)),
        "sha256": digest(content) if isinstance(content, bytes) else file_digest(content),
    }
