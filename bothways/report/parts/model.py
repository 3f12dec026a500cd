"""The model, each method, and each prior as it was used."""

from collections.abc import Iterator

from bothways.config.options import HETEROSKEDASTIC, Cluster
from bothways.design.design import Design
from bothways.errors import listing
from bothways.model import priors
from bothways.model.priors.base import printed_moments
from bothways.report import bootstrap, digits, panel, repeated, survey
from bothways.report.answer.ordered import order
from bothways.report.instruments import sentences as instruments
from bothways.report.subject import Subject, quantity
from bothways.report.survival import words as survival
from bothways.report.tables import Columns, by_fit, numeric
from bothways.report.view import Block, Equations, Heading, Paragraph, Span, code, line, marked
from bothways.results import Fit, PriorUsed

_MOST_ROWS = 200
_SLOPES = "bold(x)_i^top bold(beta)"


def model_name(design: Design) -> str:
    if design.instruments:
        return "instrumental-variable"
    if design.ar:
        return f"AR({design.ar}) error"
    if design.visits:
        return "repeated-measures"
    title = design.distribution.title
    if design.absorbed:
        return f"fixed-effects {title}"
    return f"{title} mixed" if design.groupings else title


def blocks(subject: Subject) -> Iterator[Block]:
    yield Heading("Model and priors")
    yield Paragraph(line("The formula is ", code(subject.analysis.formula), ".", *_meaning(subject)))
    for parameter in subject.design.distribution.parameters:
        if formula := subject.analysis.submodels.get(parameter.name):
            yield Paragraph(line(f"The {parameter.predicted} varies by row, as ", code(formula), "."))
    yield Equations(_equations(subject.design))
    tabulated = []
    for fit in subject.fits:
        wordings = priors.wordings(subject.design, fit.prior, digits) if fit.prior else []
        words = line(subject.tag(fit), f": {_method_words(subject, fit)}")
        for wording in wordings:
            if wording.sentence:
                words += marked(f" {wording.sentence}", terms=wording.terms)
        yield Paragraph(words)
        if fit.prior:
            yield Equations(tuple(formula for wording in wordings for formula in wording.formulas))
            if wordings[0].tabulated and subject.coefficients:
                tabulated.append((fit, fit.prior))
    yield from _prior_tables(subject, tabulated)


def baselines(design: Design, most: int) -> str:
    factors = (v for v in design.coding.variables if v.levels and v.contrast == "treatment")
    return listing((f"{factor.levels[0]} for {factor.label}" for factor in factors), most=most)


def _meaning(subject: Subject) -> Iterator[Span]:
    design = subject.design
    response, scale = design.response, design.distribution.link.scale
    if design.outline.has("thresholds"):
        yield Span(f" The categories are in the order {order(response.classes)}.")
        yield from marked(" The thresholds $theta_j$ between them stand for the intercept, ")
        yield Span(f"and a positive coefficient, on the {scale} scale, makes higher categories more likely.")
    elif response.classes:
        yield Span(f" Each class is compared with the baseline class, {response.classes[0]}, on the {scale} scale.")
    elif design.profile.follow_up:
        yield Span(survival.meaning(subject))
    elif response.event is not None:
        yield from line(" The modelled event is that ", code(response.label), f" is {response.event},")
        yield Span(f" on the {scale} scale.")
    elif design.outline.has("events"):
        yield from marked(" The successes in $n_i$ trials are modelled, on the {scale} scale.", scale=scale)
    elif design.outline.has("two parts"):
        zero = design.distribution.parameters[0].on_link_scale
        yield Span(f" Terms that begin with “zero” are the {zero}. The others are the count part's, on the log scale.")
    elif scale:
        yield Span(f" Coefficients are on the {scale} scale.")
    if design.groupings:
        sizes = listing(f"{len(grouping.levels):,} of {grouping.name}" for grouping in design.groupings)
        yield from marked(" Each group has effects $bold(u)_g$ of its own; there are {sizes}.", sizes=sizes)
    if design.absorbed:
        yield from marked(panel.meaning(subject), sizes=listing(own.name for own in design.absorbed.sets))
    if design.has_two_means:
        yield from marked(
            " The coefficients hold for given $bold(u)$. A typical group has $bold(u) = bold(0)$, and the "
            "population's mean is the integral over $bold(u)$, which under this link is another number."
        )
    yield from instruments.meaning(subject)
    if design.visits:
        yield from marked(repeated.MEANING)
    if design.ar:
        yield Span(" The errors are stationary, and the intercept belongs to the regression mean.")
    if listed := baselines(design, 30):
        yield Span(f" The baseline level is {listed}.")
    for factor in design.coding.variables:
        if factor.levels and factor.contrast != "treatment":
            yield Span(f" {factor.label} has {factor.contrast} contrasts.")


def _equations(design: Design) -> tuple[str, ...]:
    linear = _SLOPES
    if design.absorbed:
        linear += panel.equation_terms(len(design.absorbed.sets))
    if design.has_offset:
        linear += " + o_i"
    if design.instruments:
        return instruments.equations(linear.removeprefix(_SLOPES))
    if design.visits:
        return f"y_i = {linear} + e_i", *repeated.EQUATIONS
    if design.ar:
        terms = [f"phi.alt_{lag} e_(i-{lag})" for lag in range(1, design.ar + 1)]
        past = " + ".join(terms if design.ar < 4 else [terms[0], "dots.c", terms[-1]])
        return f"y_i = {linear} + e_i", f"e_i = {past} + epsilon_i", 'epsilon_i tilde "Normal"(0, sigma^2)'
    weighted = design.response.trials if design.is_probability else design.weighting == "precision"
    effects = []
    if design.groupings:
        linear += " + bold(z)_i^top bold(u)"
        effects = ['bold(u)_g tilde "Normal"(bold(0), bold(Sigma))']
    columns = "bold(w)" if effects else "bold(z)"
    submodels = (
        f"{own.link.notation.format(f'{own.symbol}_i')} = {columns}_i^top bold(gamma)_{own.symbol}"
        for own in design.distribution.parameters
        if own.name in design.submodels
    )
    return *design.distribution.equations(linear, weighted), *submodels, *effects


def _method_words(subject: Subject, fit: Fit) -> str:
    options = subject.analysis.fits[fit.label]
    words = subject.analysis.method(fit.label).summary
    if subject.analysis.method(fit.label).resamples:
        return words + bootstrap.account(subject, fit)
    if options.penalty is not None:
        choice = "chosen by cross-validation" if options.penalty == "cv" else "fixed"
        scale = "columns scaled to unit variance" if options.standardize else "the columns as they are"
        words += f" The penalty is {choice} and applies to {scale}. No interval is given, as none would be valid."
    if options.se == "survey":
        words += survey.ERRORS
    if isinstance(options.se, Cluster):
        words += _clustering(subject, options.se)
    if options.se in HETEROSKEDASTIC:
        words += f" Standard errors are {str(options.se).upper()}, with t on the residual degrees of freedom."
    if fit.pooling and fit.interval == "confidence":
        words += " That is each imputation's fit. Pooled coefficients have t intervals and tests, by Rubin's rules."
    return words


def _clustering(subject: Subject, choice: Cluster) -> str:
    scaling = "no scaling" if subject.design.outline.has("censored") else "HC1 scaling"
    clusters = "the clusters" if len(choice.columns) == 1 else "the smaller number of clusters"
    text = (
        f" Standard errors are clustered by {listing(choice.columns)}, with {scaling} and t on one degree of freedom "
        f"fewer than {clusters}."
    )
    if choice.intervals == "adjusted":
        text += (
            " Where so few clusters carry an estimate that this would overstate the evidence, its interval and "
            "p-value allow for that, and its standard error is left as it is."
        )
    return text


def _prior_tables(subject: Subject, tabulated: list[tuple[Fit, PriorUsed]]) -> Iterator[Block]:
    caption = "The prior of each coefficient as printed."
    if correlated := [fit.label for fit, prior in tabulated if prior.correlated]:
        caption += f" In {listing(correlated)} the coefficients are correlated."
    columns = []
    for fit, prior in tabulated:
        moments = printed_moments(prior)[:_MOST_ROWS]
        rows = [(numeric(digits.significant(mean)), numeric(digits.significant(sd))) for mean, sd in moments]
        subheadings = numeric("Mean"), numeric("SD / σ" if prior.scaled_by_sigma else "SD")
        if prior.dfs:
            dfs = (numeric(f"{df:g}" if df else digits.ABSENT) for df in prior.dfs)
            with_dfs = [(*row, df) for row, df in zip(rows, dfs, strict=False)]
            columns.append(Columns(subject.cell(fit), with_dfs, (numeric("Centre"), numeric("Scale"), numeric("ν"))))
        else:
            columns.append(Columns(subject.cell(fit), rows, subheadings))
    return by_fit(caption, "priors", [quantity(key) for key in subject.coefficients[:_MOST_ROWS]], columns)
