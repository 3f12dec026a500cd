"""Canonical JSON, digests and atomic writes."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import ConfigDict, TypeAdapter

T = TypeVar("T")


def digest(value: object) -> str:
    """SHA-256 of bytes, or of anything else as JSON. Key order counts, since it orders the report."""
    content = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` on success, so that no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


@cache
def adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(list[kind], config=ConfigDict(ser_json_inf_nan="constants"))


def save(path: Path, records: list[T], kind: type) -> None:
    """Write dataclasses as JSON. Unlike a pickle, reading it back cannot run code."""
    write_bytes(path, adapter(kind).dump_json(records))


def load(path: Path, kind: type[T]) -> list[T]:
    return adapter(cast(type, kind)).validate_json(path.read_bytes())
