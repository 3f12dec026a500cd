"""What makes the direction of an ordinal model's answer plain."""

from bothways.errors import listing
from bothways.families.links import PROBIT
from bothways.report.answer import words
from bothways.report.subject import Subject

_MOST_SHOWN = 12


def order(classes: tuple[str, ...]) -> str:
    """Such as "low < mid < high"."""
    if len(classes) > _MOST_SHOWN:
        classes = (*classes[:3], "…", *classes[-3:])
    return " < ".join(classes)


def counts(subject: Subject) -> str:
    design = subject.design
    classes, name = design.response.classes, words.response(subject)
    text = f"From lowest to highest, the categories of {name} are {order(classes)}"
    if len(classes) > _MOST_SHOWN:
        return f"{text}."
    sizes = listing((f"{count:,.0f}" for count in design.profile.outcomes), most=None)
    return f"{text}, with {sizes} {subject.analysis.observations}."


def meaning(subject: Subject) -> str:
    """How to read the effects that follow."""
    top = f"the higher categories, towards {words.outcome(subject, subject.design.response.classes[-1])}"
    if subject.design.distribution.ratio:
        return f"An odds ratio above 1 favours {top}, and is taken to hold at every cut of the scale."
    return f"The model cuts a latent scale into these categories, and a rise on it favours {top}."


def latent_unit(subject: Subject) -> str:
    return "probits" if subject.design.distribution.link is PROBIT else "latent units"
