from dataclasses import dataclass


@dataclass(frozen=True)
class Explanation:
    pass
