"""Canonical JSON, digests and atomic writes."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")
_CLOCK_SECONDS = 2  # FAT's resolution
_HASHED_AT_ONCE = 16 << 20  # bytes. After each block a thread must wait its turn for the interpreter.


def digest(value: object) -> str:
    """SHA-256 of bytes, or of anything else as JSON. Key order counts, since it orders the report."""
    content = value if isinstance(value, bytes) else json.dumps(value).encode()
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    found = hashlib.sha256()
    with path.open("rb") as file:
        block = memoryview(bytearray(min(os.fstat(file.fileno()).st_size + 4096, _HASHED_AT_ONCE)))
        while size := file.readinto(block):
            found.update(block[:size])
    return found.hexdigest()


def file_stamp(path: Path) -> list[int] | None:
    """What any later write would change. None for a file written so lately that a coarse clock might not show one."""
    found = path.stat()
    settled = time.time() - max(found.st_ctime, found.st_mtime) > _CLOCK_SECONDS
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns] if settled else None


def is_unchanged(path: Path, known_digest: str, stamp: list[int] | None) -> bool:
    """`stamp` was taken before the digest, earlier in the same run."""
    return (stamp is not None and stamp == file_stamp(path)) or file_digest(path) == known_digest


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` on success, so that no reader sees half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        yield scratch
        if scratch.is_dir():
            remove(path)
        scratch.replace(path)
    finally:
        remove(scratch)


def remove(path: Path) -> None:
    """A file or a folder, if there is one."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


@cache
def adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import ConfigDict, TypeAdapter  # slow to import, and the process that supervises a run needs none

    return TypeAdapter(list[kind], config=ConfigDict(ser_json_inf_nan="constants"))


def save(path: Path, records: list[T], kind: type) -> None:
    """Write dataclasses as JSON. Unlike a pickle, reading it back cannot run code."""
    write_bytes(path, adapter(kind).dump_json(records))


def load(path: Path, kind: type[T]) -> list[T]:
    return adapter(cast(type, kind)).validate_json(path.read_bytes())
