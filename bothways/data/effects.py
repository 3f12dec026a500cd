from bothways.data.design import Design
from bothways.data.groups import ModelEncoder
from bothways.data.rows import Selection


def with_effects(design: Design, selection: Selection, encoder: ModelEncoder, factors: set[str]) -> Design:
    return design
