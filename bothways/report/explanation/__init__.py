from collections.abc import Iterator

from bothways.report.subject import Subject
from bothways.report.view import Block


def blocks(subject: Subject) -> Iterator[Block]:
    yield from ()


def sentences(subject: Subject) -> Iterator[str]:
    """For the report's opening."""
    yield from ()
