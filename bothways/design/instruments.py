"""What a Design knows of its instruments. Its own coding is that of the structural equation."""

from dataclasses import dataclass

from bothways.design.coding import Coding


@dataclass(frozen=True)
class Instruments:
    endogenous: tuple[int, ...]
    """The instrumented columns of the Design's coding."""
    coding: Coding
    """The first stage's, with the instruments' columns alone. Its variables follow the Design's in the store."""

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(self.coding.term_name(column.term) for column in self.coding.columns))
