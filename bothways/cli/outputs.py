"""Files that the user names for a command to write. Only an empty file, or its own earlier one, is replaced."""

import os
from collections.abc import Callable
from pathlib import Path

from bothways.errors import InputError, quoted
from bothways.serial import write_bytes

_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def check_output(path: Path, kind: str, is_own: Callable[[Path], bool]) -> None:
    """`is_own` says whether an existing file is a `kind` that bothways wrote."""
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or is_own(path))):
        raise InputError(f"{quoted(path)} exists and is not {kind} that bothways wrote. Choose another name.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{quoted(path)} cannot be written: {quoted(folder)} is not a writable folder.")


def is_stream(path: Path) -> bool:
    """Whether text is added to it: a pipe, a terminal, wherever /dev/stdout leads, or GitHub's summary of a step."""
    if path.is_fifo() or path.is_char_device():
        return True
    is_descriptor = path.parent in _DESCRIPTOR_FOLDERS and path.is_file()
    return is_descriptor or path == Path(os.environ.get("GITHUB_STEP_SUMMARY", os.devnull))


def write_text(path: Path, text: str) -> None:
    if is_stream(path):
        with path.open("a", encoding="utf-8") as stream:
            stream.write(text)
    else:
        write_bytes(path.resolve(), text.encode())
