"""How the sds and correlations of an unstructured covariance are printed."""

from collections.abc import Sequence
from itertools import combinations


def sd_terms(visits: Sequence[str]) -> list[str]:
    return [f"sigma[{visit}]" for visit in visits]


def correlation_terms(visits: Sequence[str]) -> list[str]:
    return [f"cor[{one},{other}]" for one, other in combinations(visits, 2)]


def terms(visits: Sequence[str]) -> list[str]:
    return sd_terms(visits) + correlation_terms(visits)
