"""The works that the methods cite."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bothways.report.view import Block, Paragraph


@dataclass(frozen=True)
class Reference:
    authors: str
    """As in BibTeX, with semicolons for `and`. A long list ends in `others`."""
    year: int
    title: str
    journal: str
    pages: str
    volume: str = ""
    """Empty for a conference's proceedings."""
    doi: str = ""

    @property
    def citation(self) -> str:
        first, *rest = (author.partition(",")[0] for author in self.authors.split("; "))
        others = " et al." if len(rest) > 1 or "others" in rest else "".join(f" and {name}" for name in rest)
        return f"{first}{others}, {self.year}"

    @property
    def in_full(self) -> str:
        authors = self.authors.replace("; others", " et al.").replace(";", ",")
        place = ", ".join(filter(None, (self.journal, self.volume, self.pages)))
        link = f" https://doi.org/{self.doi}" if self.doi else ""
        return f"{authors} ({self.year}). {self.title}. {place}.{link}"


_WORKS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
REFERENCES = {key: Reference(**fields) for key, fields in _WORKS.items()}


def cite(key: str) -> str:
    return f"({REFERENCES[key].citation})"


def with_citations(text: str) -> str:
    """Each {key} becomes its citation."""
    return text.format_map({key: cite(key) for key in REFERENCES})


def cited_in(blocks: Sequence[Block]) -> dict[str, Reference]:
    """In the order of a list of references."""
    text = " ".join(span.text for block in blocks if isinstance(block, Paragraph) for span in block.spans)
    found = (item for item in REFERENCES.items() if cite(item[0]) in text)
    return dict(sorted(found, key=lambda item: item[1].citation))


def bibtex(blocks: Sequence[Block]) -> str:
    return "\n".join(_entry(key, reference) for key, reference in cited_in(blocks).items())


def _entry(key: str, reference: Reference) -> str:
    kind, within = ("article", "journal") if reference.volume else ("inproceedings", "booktitle")
    fields = {
        "author": reference.authors.replace(";", " and").replace("ö", r"{\"o}").replace("ü", r"{\"u}"),
        "title": f"{{{reference.title}}}",
        within: reference.journal,
        "year": reference.year,
        "volume": reference.volume,
        "pages": reference.pages.replace("–", "--"),
        "doi": reference.doi,
    }
    body = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{kind}{{{key}{reference.year},\n{body}}}\n"
