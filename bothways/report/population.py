"""Under a curved link, an effect within groups is not the effect on the population. These words say which is which."""

from bothways.errors import listing
from bothways.formula.terms import parse_formula
from bothways.report.answer import words
from bothways.report.subject import Subject
from bothways.results import Fit

_FEW_GROUPS = 30


def group(subject: Subject) -> str:
    """Such as "patient", or "site and year"."""
    return listing(words.grouping(subject, grouping.name) for grouping in subject.design.groupings)


def within(subject: Subject) -> str:
    """For a ratio or a coefficient."""
    return f"for a given {group(subject)}"


def groups_with_slope(subject: Subject, column: str) -> str:
    """Those that have an effect of this column of their own. Empty if there are none."""
    terms = (node for node in parse_formula(subject.analysis.formula).walk() if node.is_operator("|", "||"))
    names = [name for term in terms if column in term.children[0].columns for name in term.children[1].columns]
    return listing(words.label(subject, name) for name in dict.fromkeys(names))


def typical(subject: Subject) -> str:
    return f"a typical {group(subject)}, whose group effects are zero"


def averaged(subject: Subject) -> str:
    """For a mean, or a difference of means."""
    return f"averaged over the population, with its variation by {group(subject)}"


def of_means(subject: Subject) -> str:
    """A sentence to follow a caption that speaks of means. Empty where there is only one kind."""
    if not subject.design.has_two_means:
        return ""
    return f" These are {averaged(subject)}.{medians(subject)}"


def medians(subject: Subject) -> str:
    records = [fit.bootstrap for fit in subject.fits if fit.bootstrap]
    if any(record.medians for record in records):
        return " The bootstrap's estimates are posterior medians."
    if records and subject.design.outline.link == "log" and subject.design.has_mean:
        return " The bootstrap's estimates on the response's scale are posterior medians."
    if subject.design.has_lognormal_means and any(fit.interval == "credible" for fit in subject.fits):
        return " Bayesian estimates on the response's scale are posterior medians, as their means need not exist."
    return ""


def of_ratios(subject: Subject) -> str:
    """Likewise for ratios and coefficients."""
    if not subject.design.has_two_means:
        return ""
    return f" They hold {within(subject)}, that is at equal group effects, and not for the population."


def of_answers(subject: Subject) -> str:
    """Likewise for the answers' ratios, which in a model of two parts are ratios of means."""
    return of_means(subject) if subject.design.outline.has("two parts") else of_ratios(subject)


def why_they_differ(subject: Subject, reference: Fit) -> str:
    """What sets a flat-prior posterior apart from maximum likelihood, which takes the group sds for known."""
    fewest = min(len(grouping.levels) for grouping in subject.design.groupings)
    averaging = "averaging over the group SDs"
    if fewest < _FEW_GROUPS:
        averaging += f" (which {fewest} groups leave uncertain)"
    causes = [averaging, "the skew of the likelihood"]
    if reference.integration is not None and reference.integration.method == "Laplace":
        causes.insert(0 if reference.integration.doubtful else 2, "the error of Laplace's approximation")
    return listing(causes)
