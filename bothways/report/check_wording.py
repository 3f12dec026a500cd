"""What each check found, and the change to the config that may mend a failure. It draws nothing."""

import json
from dataclasses import replace

from bothways import limits
from bothways.config.catalogue import FAMILIES, reference_method
from bothways.config.options import Cluster
from bothways.design.profile import ColumnProfile
from bothways.errors import listing
from bothways.formula.syntax import column_node, parse
from bothways.formula.terms import parse_formula
from bothways.report import digits
from bothways.report.subject import Subject
from bothways.report.survival import words as survival
from bothways.report.view import Line, code, line, marked
from bothways.results import Fit
from bothways.results.criticism import GREATEST_COOK, GREATEST_INFLATION, INNOVATIONS, Check

NAMES = {
    "residuals": "residuals",
    "overdispersion": "overdispersion",
    "proportional_odds": "proportional odds",
    "serial_correlation": "serial correlation",
    "dependence": "dependence within levels",
    "curvature": "curvature",
    "unequal_variance": "unequal variance",
    "normality": "normality",
    "calibration": "calibration",
    "excess_zeros": "excess zeros",
    "count_dispersion": "overdispersion of the count part",
    "group_normality": "normal group effects",
    "proportional_hazards": "proportional hazards",
    "weibull_shape": "Weibull shape",
    "influence": "influence",
    "collinearity": "collinearity",
}
_THRESHOLDS = {
    "overdispersion": (1.0, 1.2),
    "normality": (0.99,),
    "group_normality": (0.99,),
    "influence": (GREATEST_COOK,),
    "collinearity": (GREATEST_INFLATION,),
}


def checks(subject: Subject) -> list[Check]:
    diagnoses = (fit.criticism.diagnosis for fit in subject.fits if fit.criticism)
    return [check for diagnosis in diagnoses if diagnosis for check in diagnosis.checks]


def failures(subject: Subject) -> list[Check]:
    return [check for check in checks(subject) if check.failed]


def doubts(subject: Subject) -> list[Check]:
    """The checks that neither failed nor passed."""
    return [check for check in checks(subject) if check.inconclusive]


def result(check: Check) -> str:
    if check.skipped:
        return "not run"
    if check.failed:
        return "FAILED"
    if check.inconclusive:
        return "inconclusive"
    return "expected" if check.cause else "passed"


def doubt(check: Check) -> str:
    """One sentence on an inconclusive check."""
    size = check.value or 0
    if check.name == "influence":
        return f"Row {check.about} of those used has a strong pull on the estimates, though it is no clear outlier."
    return (
        f"The response varies {size:.1f} times as much as the model allows. The data are too few to rule out chance, "
        f"but the intervals may be too narrow by a factor of {size**0.5:.1f}."
    )


def unlike_replicates(subject: Subject) -> list[Fit]:
    replications = ((fit, fit.criticism.replication) for fit in subject.fits if fit.criticism)
    return [fit for fit, found in replications if found and any(feature.failed for feature in found.features)]


def failure_sentences(subject: Subject) -> list[str]:
    """Each failed check as plain text, with its advice. Without groups, overdispersion is in the fits' notes."""
    failed = failures(subject)
    if not failed and (unlike := unlike_replicates(subject)):
        return [f"Model checks find data unlike those replicated by {listing(fit.label for fit in unlike)}."]
    return [
        f"Model checks find {problem(check)}: {plain_advice(subject, check)}"
        for check in failed
        if check.name != "overdispersion" or subject.design.groupings
    ]


def plain_advice(subject: Subject, check: Check) -> str:
    spans = advice(subject, check)
    return "".join(f"`{span.text}`" if span == code(span.text) else span.text for span in spans)


def problem(check: Check) -> str:
    special = {
        "curvature": f"curvature in {check.about}" if check.about else "curvature",
        "proportional_odds": f"that the effect of {check.about} differs between the cuts of the scale",
        "dependence": "residuals that are correlated within the levels of the fixed effects",
        "normality": "residuals that are not normal",
        "group_normality": "group effects that are not normal",
        "calibration": "miscalibrated probabilities",
        "proportional_hazards": f"that the hazard ratio of {check.about} changes with time",
        "weibull_shape": "that the hazard does not have a Weibull shape",
        "influence": "an influential outlier",
    }
    return special.get(check.name, NAMES[check.name])


def evidence(check: Check) -> str:
    if check.skipped:
        return check.skipped[0].upper() + check.skipped[1:]
    place = -3 if check.name.endswith("normality") else -2
    value = digits.number(check.value, place, thresholds=_THRESHOLDS.get(check.name, ()))
    about = check.about
    if about == INNOVATIONS and check.name == "serial_correlation":
        return f"Partial correlation {value} at the first lag beyond the model's"
    if check.cause:
        return f"Variance inflation {value} for {about}, which is estimated within the levels of {check.cause}"
    if check.parts:
        return f"Each effect is taken to be the same at every threshold; the most doubtful is that of {about}"
    for_class = f", for the class {about}" if about else ""
    return {
        "overdispersion": f"Pearson dispersion {value}, where the model expects 1",
        "serial_correlation": f"Lag-1 correlation of the residuals {value}",
        "dependence": f"Clustering multiplies a robust standard error by {value}",
        "curvature": f"Strongest added square: {about or 'the linear predictor'}",
        "unequal_variance": f"Breusch–Pagan χ² {value}",
        "normality": f"Shapiro–Wilk W {value}",
        "group_normality": f"Shapiro–Wilk W {value}, for {about}",
        "excess_zeros": f"{value} times as many zeros as the model expects",
        "count_dispersion": f"Pearson dispersion {value} above zero, where the model expects 1",
        "calibration": f"Binned score χ² {value}{for_class}",
        "proportional_hazards": f"Strongest change with time: {about}, with score χ² {value}",
        "weibull_shape": f"Events by band of cumulative hazard; survival is up to {value} from Kaplan–Meier",
        "influence": f"Greatest Cook's distance {value}, at used row {about} (limit {GREATEST_COOK:g})",
        "collinearity": f"Greatest variance inflation {value}, for {about} (limit {GREATEST_INFLATION:g})",
    }[check.name]


def advice(subject: Subject, check: Check) -> Line:
    rules = {
        "overdispersion": _overdispersion,
        "proportional_odds": _proportional_odds,
        "serial_correlation": _serial_correlation,
        "dependence": _dependence,
        "curvature": _curvature,
        "unequal_variance": _unequal_variance,
        "normality": _normality,
        "group_normality": _group_normality,
        "calibration": _calibration,
        "excess_zeros": _excess_zeros,
        "count_dispersion": _overdispersion,
        "proportional_hazards": survival.changing_ratio,
        "weibull_shape": survival.wrong_shape,
        "influence": _influence,
        "collinearity": _collinearity,
    }
    return rules[check.name](subject, check)


def other_family(subject: Subject) -> Line:
    """What may give the response another shape."""
    design = subject.design
    if design.response.binary:
        return _for_events(subject)
    column = next((c for c in design.profile.columns if c.name == design.response.label), None)
    is_positive = column is not None and column.moments is not None and column.moments[2] > 0
    response = design.response.label
    if column is not None and not response.isidentifier():
        response = f"`{response}`"
    if design.outline.linear and column is None:
        return marked("another transformation of the response in `formula`")
    if not (design.outline.linear and is_positive):
        return marked(design.distribution.remedy, response=response)
    logarithm = marked("`log({response})` as the response", response=response)
    return logarithm if design.outline.correlated else logarithm + marked(", or `family: gamma`")


def _for_events(subject: Subject) -> Line:
    """A 0/1 response is often given another family on purpose, for a risk ratio or difference."""
    if subject.design.outline.correlated:
        return line("a model for a 0/1 response, such as a logistic one with clustered errors")
    if subject.design.groupings:
        return marked("`family: binomial`, as the response is always 0 or 1")
    return marked("`family: binomial`, as the response is always 0 or 1, or keep this scale and quote robust errors")


def _robust_errors(subject: Subject) -> Line:
    method = reference_method(subject.design.outline)
    if "se" not in method.options:
        return ()
    robust = [label for label, fit in subject.analysis.fits.items() if fit.se not in (None, "classical")]
    if robust:
        return line(f" The standard errors of {listing(robust)} already allow for it.")
    return line(" To keep the model and mend the standard errors, try ", code(f"{method.name}: {{se: hc3}}"), ".")


def _overdispersion(subject: Subject, check: Check) -> Line:
    opening = "intervals that rest on the model's variance are too narrow. Try "
    if subject.design.absorbed:
        return line(opening, *marked("the default, clustered errors: remove `se: classical`."))
    if subject.design.groupings and subject.design.is_probability:
        return line(opening, *marked("a group effect for each row: number the rows in a column, and add `(1 | row)`."))
    return line(opening, *other_family(subject), ".", *_robust_errors(subject))


def _proportional_odds(subject: Subject, check: Check) -> Line:
    opening = line(f"the one estimate for {check.about} averages effects that differ between thresholds. Try ")
    other_link = code(f"link: {_other_link(subject)}")
    if subject.design.has_offset or subject.design.groupings:  # neither of which a multinomial model can have
        return line(*opening, other_link, ", or a binomial model for each cut of the scale.")
    without = " without `link`" if subject.analysis.link else ""
    multinomial = marked(f"`family: multinomial`{without}, which gives each category an effect of its own")
    return line(*opening, *multinomial, ", or see whether ", other_link, " passes.")


def _excess_zeros(subject: Subject, check: Check) -> Line:
    return line("there are more zeros than the model expects. Try ", *for_excess_zeros(subject), ".")


def for_excess_zeros(subject: Subject) -> Line:
    """The negative binomial kinds become the Poisson ones where the other counts vary little."""
    return marked(
        "`family: zero_inflated_negbinomial` if some zeros are certain and others come by chance, "
        "or `family: hurdle_negbinomial` if one process decides whether there is any count at all"
    )


def _serial_correlation(subject: Subject, check: Check) -> Line:
    design, analysis = subject.design, subject.analysis
    if design.ar:
        opening = f"the errors depend on more of their past than ar: {design.ar} allows, so intervals may be wrong."
        if design.ar == limits.AUTOREGRESSIVE_ORDER:
            return line(opening, " Try a term for the trend or the season in ", code("formula"), ".")
        return line(opening, " Try ", code(f"ar: {design.ar + 1}"), ".")
    opening = "each residual tells of the next, so intervals and p-values that take rows as independent are wrong. "
    is_even = design.profile.series is not None
    suits_ar = design.outline.least_squares and not design.weighting and is_even
    if suits_ar and analysis.series_by is None:
        return line(opening, "Try ", code("ar: 1"), ", with its default ", code("fits"), ".")
    if further := _further_lag(subject):
        return line(opening, "The lagged response's coefficient is biased too. Try adding ", code(further), ".")
    if suits_ar:
        keys = "`ar: 1` or, if the units share a few scheduled visits, `covariance: unstructured`"
        return line(opening, *marked(f"Try {keys}, with the default `fits`."))
    if design.outline.has("normal errors") and not design.weighting and analysis.series_by:
        replacing = " in place of the group terms" if design.groupings else ""
        free = marked(f" If the units share a few scheduled visits, prefer `covariance: unstructured`{replacing}.")
        return line(opening, *_clustered_errors(subject), *free)
    return line(opening, *_clustered_errors(subject))


def _further_lag(subject: Subject) -> str:
    """The next lag of the response, if it is a predictor already."""
    response, right = parse_formula(subject.analysis.formula).children
    lags = [node.lag for node in right.walk() if node.kind == "name" and node.lag and node.head in response.columns]
    if not lags:
        return ""
    lagged = column_node(response.columns[0]) if response.is_call("cbind") else response
    return f"lag({lagged.text}, {max(lags) + 1})"


def _clustered_errors(subject: Subject) -> Line:
    analysis, unit = subject.analysis, subject.analysis.series_by
    method = reference_method(replace(subject.design.outline, groups=False)).name
    allowing = [label for label, fit in analysis.fits.items() if isinstance(fit.se, Cluster) and unit in fit.se.columns]
    if allowing:
        return line(f"The standard errors of {listing(allowing)} already allow for it.")
    option = code(f"{method}: {{se: {{cluster: {unit or 'stretch'}}}}}")
    parts = line("Try ", option)
    if unit is None:
        parts = line(*marked("Add a column `stretch` that cuts the rows into 20 or more long runs, and try "), option)
    if subject.design.groupings:
        parts += line(" in an analysis without the group terms, to see how far the intervals move")
    return line(*parts, ".")


def _dependence(subject: Subject, check: Check) -> Line:
    return marked(
        "intervals that take the rows as independent are too narrow, as with serial correlation. Remove `se`, so "
        "that the errors are clustered by the first set of effects."
    )


def _curvature(subject: Subject, check: Check) -> Line:
    if any(other.name == "serial_correlation" for other in failures(subject)):
        about = check.about or "the fitted values"
        return line(
            f"the residuals bend with {about}, but serial correlation alone can make them do so. "
            "Allow for that first, and add a term only if the bend remains."
        )
    if not check.about:
        opening = line("the residuals bend with the fitted values. Try ", *_an_interaction(subject))
        if subject.design.outline.linear:
            return line(*opening, ", or ", *other_family(subject), ".")
        return opening + marked(", or another `link`." if _other_link(subject) else ".")
    if "^" in check.about:
        column = column_node(parse(check.about).columns[0]).text
        return line(
            f"the residuals still bend with {column}. In place of its powers, try ", code(f"ns({column}, 4)"), "."
        )
    square = f"I({check.about[1:] if check.about.startswith('I(') else check.about}^2)"
    return line(f"the residuals bend with {check.about}. Try adding ", code(square), " to ", code("formula"), ".")


def _unequal_variance(subject: Subject, check: Check) -> Line:
    opening = "the residuals' spread changes with the predictors, so intervals may be too narrow or too wide."
    design, change = subject.design, line()
    if design.response.binary or (design.outline.linear and (check.about == "rising" or design.outline.correlated)):
        change = line(" Try ", *other_family(subject), ".")
    elif design.outline.has("normal errors"):
        change = line(" If the variances are known, try ", code("weights: {column: w, kind: precision}"), ".")
    return line(opening, *change, *_spread_formula(subject), *_robust_errors(subject))


def _spread_formula(subject: Subject) -> Line:
    """A continuous family's first parameter sets its spread."""
    design, analysis = subject.design, subject.analysis
    variables = [variable.text for variable in design.coding.variables if "lag(" not in variable.text]
    is_refused = design.outline.correlated or design.weighting == "precision"
    if is_refused or design.response.binary or analysis.submodels or not variables:
        return ()
    formula = json.dumps("~ " + " + ".join(variables), ensure_ascii=False)  # quoted, as it may hold a comma
    option = f"submodels: {{{design.distribution.parameters[0].name}: {formula}}}"
    return line(" To model the spread, try ", code(option), ", with its default ", code("fits"), ".")


def _normality(subject: Subject, check: Check) -> Line:
    opening = "intervals for a new observation suffer most, and those for coefficients little if rows are many. "
    design = subject.design
    if design.response.binary or check.about == "right" or not design.outline.linear:
        return line(opening, "Try ", *other_family(subject), ".")
    if check.about != "heavy":
        return line(opening, "Look for a grouping that the model leaves out, or for limits on the response.")
    advice = line(opening, "Check the rows at the ends of the Q-Q plot for errors")
    if design.outline.has("normal errors") and not design.outline.correlated and design.weighting != "precision":
        advice += marked(", and compare `family: student` with its default `fits`, which outliers move little")
    return advice + line(".")


def _group_normality(subject: Subject, check: Check) -> Line:
    return marked(
        "averages over the population and predictions for new groups suffer most, and effects within groups little. "
        "Look for a predictor that tells the groups apart, or for a few unusual ones with `group_effects: true`."
    )


def _other_link(subject: Subject) -> str:
    """The family's last link, or from that its first; empty if it has only one."""
    outline = subject.design.outline
    links = FAMILIES[outline.family].links
    return next((link for link in (links[-1], links[0]) if link != outline.link), "")


def _calibration(subject: Subject, check: Check) -> Line:
    link = _other_link(subject)
    other = line(", or ", code(f"link: {link}")) if link else ()
    plain = {variable.label for variable in subject.design.coding.variables if not variable.levels}
    columns = (column for column in subject.design.profile.columns if column.moments and not _is_indicator(column))
    numeric = next((column.name for column in columns if column.name in plain), None)
    spline = line("a spline such as ", code(f"ns({column_node(numeric).text}, 4)"), " or ") if numeric else ()
    opening = "events do not happen at the predicted rates. Try "
    return line(opening, *spline, *_an_interaction(subject), *other, ".")


def _an_interaction(subject: Subject) -> Line:
    has_one = any(len(term) > 1 for term in subject.design.coding.terms)
    return marked("a further term in `formula`" if has_one else "an interaction in `formula`")


def _is_indicator(column: ColumnProfile) -> bool:
    return column.moments is not None and column.moments[2:] == (0, 1)


def _influence(subject: Subject, check: Check) -> Line:
    opening = f"row {check.about} of those used disagrees with the rest and moves the estimates. Check its values"
    return line(opening, ", and compare an analysis whose ", code("subset"), " leaves it out.")


def _collinearity(subject: Subject, check: Check) -> Line:
    return line(
        f"other predictors nearly determine {check.about}, so its standard error is {(check.value or 0) ** 0.5:,.1f} "
        "times what it would be without that overlap. The intervals allow for this, and predictions do not suffer. "
        "If two predictors measure the same thing, keep one of them; keep any that is there to adjust for confounding."
    )
