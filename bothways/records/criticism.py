from dataclasses import dataclass


@dataclass(frozen=True)
class Criticism:
    pass
