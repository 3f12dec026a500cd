"""What is learnt about an analysis once its fits exist. Each step adds to the fits, and may refit."""

from dataclasses import replace

from bothways import progress
from bothways.arrays import one_thread
from bothways.assessment import criticism, explanation
from bothways.assessment.case import Case
from bothways.records import Fit


def assess(case: Case) -> list[Fit]:
    with one_thread(), progress.task(case.name):
        for step in (criticism.assess, explanation.assess):
            case = replace(case, fits=step(case))
    return case.fits
