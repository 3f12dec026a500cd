"""Published pages against the pages that the published tables imply."""

import html
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from difflib import SequenceMatcher
from itertools import accumulate, chain

from bothways.audit.reading import FIGURE, NUMBER, Drawing, Reading, read_output, tokens_of
from bothways.errors import counted, quoted

_PAGE = "report.html"
_MOST_PAIRS = 10_000_000  # aligning is quadratic
_CONTEXT = 8


def is_separate(name: str) -> bool:
    """Whether a published file is one of the report's figures or tables on its own."""
    return name.startswith(("figures/", "tables/"))


@dataclass(frozen=True)
class Edit:
    """The expected tokens from `start` are `ours`, and the other file has `theirs` instead."""

    start: int
    ours: Sequence[str]
    theirs: Sequence[str]

    @property
    def positions(self) -> set[int]:
        """For an insertion, the tokens on both sides."""
        return set(range(self.start, self.start + len(self.ours))) or {self.start - 1, self.start}


@dataclass
class _Pair:
    ours: Reading
    theirs: Reading
    edits: list[Edit]
    varying: set[int] = field(default_factory=set)
    """The tokens that another seed changes, although the tables stay the same."""
    unsteady: set[int] = field(default_factory=set)
    """The tokens in the same paragraph or table as those."""
    wording: set[str] = field(default_factory=set)
    """The words and markup that other seeds brought in."""
    growth: int = 0
    """The most tokens that another seed added in one place."""

    def agrees(self) -> bool:
        return not self.edits and all(map(Drawing.resembles, self.ours.drawings, self.theirs.drawings))

    def excuses(self, edit: Edit) -> bool:
        if len(edit.theirs) > len(edit.ours) + self.growth or _words(edit.theirs) - _words(edit.ours) - self.wording:
            return False
        if not edit.ours:
            return bool(edit.positions & self.varying)
        return edit.positions <= self.varying or (edit.positions <= self.unsteady and _one_unit_apart(edit))


class PageCheck:
    def __init__(self, published: Mapping[str, bytes], expected: Mapping[str, bytes]) -> None:
        self.expected_names = list(expected)
        self._pairs: dict[str, _Pair] = {}
        for name, content in published.items():
            if content != expected.get(name, content):
                ours, theirs = read_output(name, expected[name]), read_output(name, content)
                self._pairs[name] = _Pair(ours, theirs, list(_edits(ours, theirs)))

    def allow_for(self, reseeded: Mapping[str, bytes]) -> None:
        """Learn what depends on the draws, from the same tables rendered with other draws."""
        for name, pair in self._pairs.items():
            if name.endswith(".pdf") or name not in reseeded:
                continue
            other, starts = read_output(name, reseeded[name]), _starts(pair.ours)
            for edit in _edits(pair.ours, other):
                pair.varying |= edit.positions
                pair.wording |= _words(edit.theirs)
                pair.growth = max(pair.growth, len(edit.theirs) - len(edit.ours))
            for at, ours, theirs in zip(pair.ours.figure_blocks, pair.ours.drawings, other.drawings, strict=False):
                if not ours.resembles(theirs):
                    pair.varying.add(starts[at])
            for start, block in zip(starts, pair.ours.blocks, strict=False):
                if not pair.varying.isdisjoint(span := range(start, start + len(block))):
                    pair.unsteady.update(span)
        # A figure or table on its own shows too little of what chance can do; the page that holds them all shows more.
        page = self._pairs.get(_PAGE)
        for name, pair in self._pairs.items():
            if page and is_separate(name):
                pair.wording |= page.wording
                pair.growth = max(pair.growth, page.growth)

    def mismatches(self) -> list[str]:
        lines = []
        for name, pair in self._pairs.items():
            edits = self._beyond_the_page(pair) if name.endswith(".pdf") else pair.edits
            tokens = pair.ours.tokens
            lines += [_described(name, tokens, edit) for edit in edits if not pair.excuses(edit)]
        return lines

    def moved_shapes(self) -> Iterator[str]:
        """Changes, if draws and tools were the same. Low bits can add a vertex to a curve, which is not counted."""
        for name, pair in self._pairs.items():
            for index, (ours, theirs) in enumerate(zip(pair.ours.drawings, pair.theirs.drawings, strict=False), 1):
                if ours.frame == theirs.frame and not ours.resembles(theirs):
                    yield f"{name} draws {'page' if name.endswith('.pdf') else 'panel'} {index} differently."

    def unchecked(self) -> Iterator[str]:
        separate = [pair for name, pair in self._pairs.items() if is_separate(name)]
        for name, pair in ((name, pair) for name, pair in self._pairs.items() if not is_separate(name)):
            tokens = pair.ours.tokens
            for edit in filter(pair.excuses, pair.edits):
                if not any(token.startswith(FIGURE) for token in edit.ours):
                    yield f"{_described(name, tokens, edit)} It comes from the draws, and no table holds it."
            drawings = zip(pair.ours.drawings, pair.theirs.drawings, strict=False)
            if count := sum(not ours.resembles(theirs) for ours, theirs in drawings):
                what = counted(count, "page" if name.endswith(".pdf") else "figure")
                yield f"{name}: the lines and shapes of {what}, which are drawn differently here."
        if count := sum(not pair.agrees() for pair in separate):
            yield f"figures/ and tables/: in {counted(count, 'file')}, the shapes, and any numbers that no table holds."

    def _beyond_the_page(self, pdf: _Pair) -> Iterator[Edit]:
        """The PDF may differ from ours only in the ways that the web page was allowed to."""
        page = self._pairs.get(_PAGE)
        excused = list(filter(page.excuses, page.edits)) if page else []
        removed = Counter(tokens_of(_plain([token for edit in excused for token in edit.ours])))
        added = Counter(tokens_of(_plain([token for edit in excused for token in edit.theirs])))
        for edit in pdf.edits:
            if Counter(edit.ours) <= removed and Counter(edit.theirs) <= added:
                removed.subtract(edit.ours)
                added.subtract(edit.theirs)
            else:
                yield edit


def _starts(reading: Reading) -> list[int]:
    return [0, *accumulate(map(len, reading.blocks))]


def _edits(ours: Reading, theirs: Reading) -> Iterator[Edit]:
    """Blocks are aligned first, then the tokens of those that differ."""
    starts = _starts(ours)
    for kind, i, j, k, m in SequenceMatcher(None, ours.blocks, theirs.blocks).get_opcodes():
        if kind != "equal":
            yield from _token_edits(starts[i], list(chain(*ours.blocks[i:j])), list(chain(*theirs.blocks[k:m])))


def _token_edits(start: int, ours: list[str], theirs: list[str]) -> Iterator[Edit]:
    if [NUMBER.sub("", token) for token in ours] == [NUMBER.sub("", token) for token in theirs]:
        pairs = enumerate(zip(ours, theirs, strict=True), start)
        yield from (Edit(at, [our], [their]) for at, (our, their) in pairs if our != their)
    elif len(ours) * len(theirs) > _MOST_PAIRS:
        yield Edit(start, ours, theirs)
    else:
        for kind, i, j, k, m in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
            if kind != "equal":
                yield Edit(start + i, ours[i:j], theirs[k:m])


def _words(tokens: Sequence[str]) -> set[str]:
    """All but numbers and punctuation."""
    return {word for word in tokens_of(" ".join(tokens)) if any(map(str.isalpha, word))}


def _one_unit_apart(edit: Edit) -> bool:
    """A rounded number can be the same for several seeds, and still tip over for the next."""
    if len(edit.ours) != 1 or len(edit.theirs) != 1 or not all(map(NUMBER.fullmatch, (*edit.ours, *edit.theirs))):
        return False
    ours, theirs = (Decimal(text.replace(",", "").replace("−", "-")) for text in (*edit.ours, *edit.theirs))
    return abs(ours - theirs) <= Decimal(1).scaleb(int(ours.as_tuple().exponent))


def _plain(tokens: Sequence[str]) -> str:
    return html.unescape(" ".join(token for token in tokens if len(token) == 1 or not token.startswith("<")))


def _described(name: str, tokens: Sequence[str], edit: Edit) -> str:
    before = _plain(tokens[max(edit.start - 5 * _CONTEXT, 0) : edit.start]).split()[-_CONTEXT:]
    theirs, ours = (quoted(" ".join(side)) if side else "nothing" for side in (edit.theirs, edit.ours))
    return f"{name} has {theirs} for {ours}, after {quoted(' '.join(before))}."
