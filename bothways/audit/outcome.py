"""What `verify` or `diff` found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bothways.audit.compare import Compared, Verdict
from bothways.audit.conclusions import Conclusion
from bothways.audit.published import Tables
from bothways.audit.tolerance import is_count, spread


@dataclass(frozen=True)
class Outcome:
    command: Literal["verify", "diff"]
    numbers: Sequence[Compared]
    conclusions: Sequence[Conclusion]
    inputs: dict[str, list[str]]
    """For each of data, config, code and environment, what differs."""
    resolution: dict[str, float]
    """See `resolution`. Empty where identical bytes were demanded."""
    identical_bytes: bool = False
    pages_checked: bool = False
    from_extracts: bool = False
    """Whether a bundle's extracts stood in for the data files."""
    problems: Sequence[str] = ()
    """Reasons to fail, beside the numbers."""
    unchecked: Sequence[str] = ()
    notes: Sequence[str] = ()

    @property
    def counts(self) -> dict[Verdict, int]:
        found = Counter(number.verdict for number in self.numbers)
        return {verdict: found[verdict] for verdict in Verdict}

    @property
    def changed(self) -> list[Compared]:
        return [number for number in self.numbers if number.verdict is Verdict.CHANGED]

    @property
    def passed(self) -> bool:
        return not (self.changed or self.problems or any(found.beyond_chance for found in self.conclusions))


def resolution(numbers: Sequence[Compared], tables: Tables) -> dict[str, float]:
    """The largest difference that would have passed, in standard errors, for each kind of number."""
    largest: dict[str, float] = {}
    for number in numbers:
        row = tables[number.table].get(number.key, {})
        if is_count(row) and number.column != "estimate":
            continue
        if number.allowed is not None and number.column in ("estimate", "sd", "lower", "upper") and (sd := spread(row)):
            kind = "sampled_interval_end" if number.column in ("lower", "upper") else "sampled_mean_or_sd"
            kind = kind if number.sampled else "exact"
            largest[kind] = max(largest.get(kind, 0), number.allowed / sd)
    return largest
