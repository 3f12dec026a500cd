from bothways.assessment.case import Case
from bothways.records import Fit


def assess(case: Case) -> list[Fit]:
    return case.fits
