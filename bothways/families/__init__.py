"""Response distributions. Each is one module, which lists itself by link in BY_LINK, and one line of the catalogue."""

from importlib import import_module

from bothways.families.base import ExponentialFamily, Family, Parameter

__all__ = ["ExponentialFamily", "Family", "Parameter", "family_of"]


def family_of(name: str, link: str) -> Family:
    return import_module(f"{__name__}.{name}").BY_LINK[link]
