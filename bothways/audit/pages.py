"""Published pages against the pages that the published numbers imply."""

import html
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain

from bothways.audit.reading import NUMBER, Block, read_output
from bothways.errors import quoted

_MOST_PAIRS = 10_000_000  # aligning is quadratic
_CONTEXT = 8  # words


def page_differences(name: str, published: bytes, implied: bytes) -> Iterator[str]:
    """Whatever a reader could see: in the text, in the markup, or in the place of any shape."""
    if published == implied:
        return
    ours, theirs = read_output(name, implied), read_output(name, published)
    if ours.blocks != theirs.blocks:
        yield from list(_text_differences(name, ours.blocks, theirs.blocks)) or [
            f"{name} breaks its lines differently."
        ]
        return
    part = "page" if name.endswith(".pdf") else "panel"
    if len(ours.drawings) != len(theirs.drawings):
        yield f"{name} has {len(theirs.drawings)} {part}s, not {len(ours.drawings)}."
    for index, (our, their) in enumerate(zip(ours.drawings, theirs.drawings, strict=False), 1):
        if not our.resembles(their):
            yield f"{name} draws {part} {index} differently."


def _text_differences(name: str, ours: list[Block], theirs: list[Block]) -> Iterator[str]:
    """Blocks are aligned first, then the tokens of those that differ."""
    for kind, i, j, k, m in SequenceMatcher(None, ours, theirs).get_opcodes():
        if kind == "equal":
            continue
        earlier = list(chain(*ours[max(i - _CONTEXT, 0) : i]))
        tokens = list(chain(*ours[i:j]))
        for start, our, their in _edits(tokens, list(chain(*theirs[k:m]))):
            yield f"{name} has {_shown(their)} for {_shown(our)}, after {_last_words(earlier + tokens[:start])}."


def _edits(ours: list[str], theirs: list[str]) -> Iterator[tuple[int, list[str], list[str]]]:
    """Where each starts among our tokens, what we have there, and what they have."""
    if [NUMBER.sub("", token) for token in ours] == [NUMBER.sub("", token) for token in theirs]:
        for start, (our, their) in enumerate(zip(ours, theirs, strict=True)):
            if our != their:
                yield start, [our], [their]
    elif len(ours) * len(theirs) > _MOST_PAIRS:
        yield 0, ours, theirs
    else:
        for kind, i, j, k, m in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
            if kind != "equal":
                yield i, ours[i:j], theirs[k:m]


def _shown(tokens: Sequence[str]) -> str:
    return quoted(" ".join(tokens)) if tokens else "nothing"


def _last_words(tokens: Sequence[str]) -> str:
    text = (token for token in tokens[-5 * _CONTEXT :] if len(token) == 1 or not token.startswith("<"))
    return quoted(" ".join(html.unescape(" ".join(text)).split()[-_CONTEXT:]))
