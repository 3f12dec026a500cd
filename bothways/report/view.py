"""The view model: everything both formats show, and nothing about how they show it."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    style: Literal["plain", "strong", "code", "math", "fit"] = "plain"
    """`math` is Typst's notation, and never holds text from the user."""
    colour: str = ""


Line = tuple[Span, ...]


def line(*parts: str | Span) -> Line:
    return tuple(Span(part) if isinstance(part, str) else part for part in parts if part)


def math(source: str) -> Span:
    return Span(source, "math")


def code(text: str) -> Span:
    return Span(text, "code")


def marked(template: str, **values: object) -> Line:
    """Our own words, with `code` and $math$. Values are filled in afterwards, so the user's text is never markup."""
    spans = []
    for piece in filter(None, re.split(r"(`[^`]*`|\$[^$]*\$)", template)):
        if piece.startswith("$"):
            spans.append(math(piece[1:-1]))
        elif piece.startswith("`"):
            spans.append(code(piece[1:-1].format(**values)))
        else:
            spans.append(Span(piece.format(**values)))
    return tuple(spans)


@dataclass(frozen=True)
class Heading:
    text: str
    kind: Literal["heading"] = "heading"


@dataclass(frozen=True)
class Paragraph:
    spans: Line
    tone: Literal["plain", "warning", "failure"] = "plain"
    kind: Literal["paragraph"] = "paragraph"


@dataclass(frozen=True)
class Equations:
    """Short formulas side by side, which wrap on a narrow page."""

    formulas: tuple[str, ...]
    kind: Literal["equations"] = "equations"


@dataclass(frozen=True, slots=True)
class Cell:
    text: str = ""
    align: Literal["left", "right", "center"] = "left"
    pad: str = ""
    """Invisible text after a number, which lines up the decimal points."""
    colour: str = ""
    """Marks the cell as a fit's name."""
    columns: int = 1
    rows: int = 1
    muted: bool = False
    strong: bool = False
    """Marks the heading of the rows below it."""
    indent: bool = False
    """Marks a row under such a heading."""


Row = tuple[Cell, ...]


@dataclass(frozen=True)
class Table:
    caption: Line
    header: tuple[Row, ...]
    groups: tuple[tuple[Row, ...], ...]
    """Rows that belong together."""
    wrapping: tuple[int, ...] = (0,)
    """The columns of text, which give way when the table is too wide."""
    name: str = ""
    """A stable word for its files, such as "estimates". Without one, it takes the heading above it."""
    notes: tuple[Line, ...] = ()
    """Printed below it."""
    requested: bool = False
    """Whether it is one of the config's `tables`. Then `name` is the user's."""
    kind: Literal["table"] = "table"

    @property
    def width(self) -> int:
        return sum(cell.columns for cell in self.header[0])


@dataclass(frozen=True)
class Panel:
    title: Line
    svg: str
    description: str
    """For readers who cannot see it."""


@dataclass(frozen=True)
class Figure:
    caption: Line
    panels: tuple[Panel, ...]
    columns: int
    legend: Line = ()
    name: str = ""
    """As for a table."""
    kind: Literal["figure"] = "figure"


Block = Heading | Paragraph | Equations | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: tuple[Block, ...]
    findings: tuple[Paragraph, ...] = ()
    """What the opening of a report with several analyses says of this one."""
    data_notes: tuple[str, ...] = ()
    methods: Line = ()
    """What a paper would say of how this section's results were obtained."""
    role: Literal["results", "methods", "appendix", "about"] = "results"
    appendix: tuple[Block, ...] = ()
    """The details, which the document moves to a section of their own after the methods."""
    name: str = ""
    """The analysis it belongs to, which names its files. Its appendix has the same. Empty if it draws on several."""

    @property
    def is_detail(self) -> bool:
        """Whether it comes after the main part, where a page folds it away."""
        return self.role in ("appendix", "about")


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    opening: tuple[Paragraph, ...]
    sections: tuple[Section, ...]
