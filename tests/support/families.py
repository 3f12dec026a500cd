"""Every family of the catalogue under every link, so that a new one is tested without a word being added here."""

import numpy as np

from bothways.config.catalogue import FAMILIES
from bothways.families import family_of

EVERY_FAMILY = {f"{name}-{link}": family_of(name, link) for name, record in FAMILIES.items() for link in record.links}


def predictors_of(name):
    return 3 if "classes" in FAMILIES[name.split("-")[0]].traits else 1


def with_parameters(name):
    """At values of no special kind."""
    family = EVERY_FAMILY[name]
    return family.given(np.array([2.3, 4.7, 1.4])[: len(family.parameters)])
