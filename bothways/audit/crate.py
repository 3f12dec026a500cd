"""A bundle's description as an RO-Crate (version 1.1)."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote
from zipfile import BadZipFile, ZipFile

from bothways.audit.archive import Content, size_of
from bothways.audit.paths import CONFIG, CRATE, EXTRACTS, README, REPORTS
from bothways.serial import digest, file_digest

BUNDLE_FORMAT = 1
_SPECIFICATION = "https://w3id.org/ro/crate/1.1"
# Not from `mimetypes`, whose answers depend on the machine.
_FORMATS = {
    ".bib": "application/x-bibtex",
    ".csv": "text/csv",
    ".html": "text/html",
    ".json": "application/json",
    ".md": "text/markdown",
    ".parquet": "application/vnd.apache.parquet",
    ".pdf": "application/pdf",
    ".svg": "image/svg+xml",
    ".tex": "application/x-tex",
    ".tsv": "text/tab-separated-values",
    ".txt": "text/plain",
    ".yaml": "application/yaml",
}


def describe_crate(
    manifest: Mapping[str, Any], entries: Mapping[str, Content], data: Mapping[str, str], date: str, terms: str
) -> bytes:
    """`data` maps each data file's place to its SHA-256, whether or not it is among the entries."""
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
