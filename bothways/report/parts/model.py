"""The model, each method, and each prior as it was used."""

from collections.abc import Iterator

from bothways.config.options import Cluster
from bothways.design.design import Design
from bothways.errors import listing
from bothways.report import digits
from bothways.report.subject import Subject, quantity, title
from bothways.report.tables import fitting_runs, numeric, table
from bothways.report.view import Block, Cell, Equations, Heading, Line, Paragraph, Span, code, line, marked, math
from bothways.results import LASSO_HYPERPRIOR, LKJ_SHAPE, Fit, PriorUsed

_MOST_INLINE = 4
_MOST_ROWS = 200


def model_name(design: Design) -> str:
    if design.ar:
        return f"AR({design.ar}) error"
    title = design.distribution.title
    return f"{title} mixed" if design.groupings else title


def blocks(subject: Subject) -> Iterator[Block]:
    yield Heading("Model and priors")
    yield Paragraph(line("The formula is ", code(subject.analysis.formula), ".", *_meaning(subject.design)))
    yield Equations(_equations(subject.design))
    for fit in subject.fits:
        words = _method_words(subject, fit)
        yield Paragraph(
            line(subject.tag(fit), f": {words}") + _prior_words(subject, fit.prior) + _other_words(subject, fit.prior)
        )
        if fit.prior is not None:
            yield Equations(_prior_formulas(subject, fit.prior))
    yield from _prior_tables(subject)


def _meaning(design: Design) -> Iterator[Span]:
    response, scale = design.response, design.distribution.link.scale
    if response.classes:
        yield Span(f" Each class is compared with the baseline class, {response.classes[0]}, on the {scale} scale.")
    elif response.event is not None:
        yield from line(" The modelled event is that ", code(response.label), f" is {response.event},")
        yield Span(f" on the {scale} scale.")
    elif design.outline.has("events"):
        yield from marked(" The successes in $n_i$ trials are modelled, on the {scale} scale.", scale=scale)
    elif scale:
        yield Span(f" Coefficients are on the {scale} scale.")
    if design.groupings:
        sizes = listing(f"{len(grouping.levels):,} of {grouping.name}" for grouping in design.groupings)
        yield from marked(" Each group has effects $bold(u)_g$ of its own; there are {sizes}.", sizes=sizes)
    if design.ar:
        yield Span(" The errors are stationary, and the intercept belongs to the regression mean.")
    factors = [variable for variable in design.coding.variables if variable.levels]
    if baselines := [f"{v.levels[0]} for {v.label}" for v in factors if v.contrast == "treatment"]:
        yield Span(f" The baseline level is {listing(baselines, most=30)}.")
    for factor in factors:
        if factor.contrast != "treatment":
            yield Span(f" {factor.label} has {factor.contrast} contrasts.")


def _equations(design: Design) -> tuple[str, ...]:
    linear = "bold(x)_i^top bold(beta)"
    if design.has_offset:
        linear += " + o_i"
    if design.ar:
        terms = [f"phi.alt_{lag} e_(i-{lag})" for lag in range(1, design.ar + 1)]
        past = " + ".join(terms if design.ar < 4 else [terms[0], "dots.c", terms[-1]])
        return f"y_i = {linear} + e_i", f"e_i = {past} + epsilon_i", 'epsilon_i tilde "Normal"(0, sigma^2)'
    weighted = design.response.trials if design.is_probability else design.weighting == "precision"
    if design.groupings:
        given_effects = design.distribution.equations(f"{linear} + bold(z)_i^top bold(u)", weighted)
        return *given_effects, 'bold(u)_g tilde "Normal"(bold(0), bold(Sigma))'
    return design.distribution.equations(linear, weighted)


def _method_words(subject: Subject, fit: Fit) -> str:
    options = subject.analysis.fits[fit.label]
    words = subject.analysis.method(fit.label).summary
    if options.penalty is not None:
        choice = "chosen by cross-validation" if options.penalty == "cv" else "fixed"
        scale = "columns scaled to unit variance" if options.standardize else "the columns as they are"
        words += f" The penalty is {choice} and applies to {scale}. No interval is given, as none would be valid."
    if isinstance(options.se, Cluster):
        words += (
            f" Standard errors are clustered by {options.se.cluster}, with HC1 scaling and t on one degree of freedom "
            "fewer than the clusters."
        )
    if options.se == "hc3":
        words += " Standard errors are HC3, with t on the residual degrees of freedom."
    return words


def _prior_words(subject: Subject, prior: PriorUsed | None) -> Line:
    if prior is None or prior.kind == "laplace":
        return ()
    if prior.kind == "flat":
        return line(" The coefficients' prior is flat.")
    if prior.kind == "given":
        return line(" The prior is the one stated.")
    if prior.kind == "partly given":
        return line(" Terms that the stated prior does not name keep their automatic prior.")
    classes = " Each holds for every class against the baseline, with correlation ½ between classes."
    matrix = line(math("bold(C)"), " the covariance matrix")
    if prior.auto_form == "origin":
        matrix = line(math("bold(M)"), " the second moments")
    words = line(" The prior is automatic, with ", *matrix, " of the design's columns when all levels count equally.")
    if prior.learnt and prior.learnt.added:
        widened = listing(prior.learnt.added, most=_MOST_INLINE)
        words += line(" ", math("bold(W)"), f" widens the prior of {widened}; the table has the resulting SDs.")
    if len(subject.design.outcomes) > 1:
        words += line(classes)
    return words


def _prior_formulas(subject: Subject, prior: PriorUsed) -> tuple[str, ...]:
    given, unit = (" | sigma^2", " sigma^2") if prior.scaled_by_sigma else ("", "")
    formulas = ["p(bold(beta)) prop 1"]
    if prior.kind == "auto":
        formulas = _auto_formulas(subject, prior, given, unit)
    elif prior.kind == "laplace":
        hyperprior = 'lambda^2 tilde "Gamma"("shape" {:g}, "rate" {:g})'.format(*LASSO_HYPERPRIOR)
        formulas = ['beta_j | sigma, lambda tilde "Laplace"(0, sigma slash lambda)', hyperprior]
    elif prior.kind != "flat":
        formulas = [f'bold(beta){given} tilde "Normal"(bold(m),{unit} bold(V))']
        if not _needs_table(prior):
            variances = [digits.in_math(sd**2, 6) for sd in prior.sds]
            formulas.append(f"bold(m) = ({', '.join(digits.in_math(mean, 6) for mean in prior.means)})")
            same = len(set(variances)) == 1
            formulas.append(
                "bold(V) = " + (f"{variances[0]} thin bold(I)" if same else f'"diag"({", ".join(variances)})')
            )
    if prior.sigma_from_residuals:
        formulas.append('"RSS" slash sigma^2 | bold(y) tilde chi^2_(n - k)')
    elif prior.a is not None and prior.b is not None:
        shape, rate = (digits.in_math(value / 2, 6) for value in (prior.a, prior.b))
        gamma = f'1 slash sigma^2 tilde "Gamma"("shape" {shape}, "rate" {rate})'
        formulas.append(gamma if prior.a or prior.b else "p(sigma^2) prop 1 slash sigma^2")
    return (*formulas, *_other_formulas(subject, prior))


def _other_words(subject: Subject, prior: PriorUsed | None) -> Line:
    if prior is not None and prior.sigma_from_residuals:
        return line(" Only the least-squares residuals inform ", math("sigma"), ".")
    if prior is not None and subject.design.groupings:
        return line(
            " The SDs ",
            math("tau"),
            " and any correlations ",
            math("bold(R)"),
            " are of the standardised group effects.",
        )
    return line(" The ", math("rho_j"), " are the partial autocorrelations.") if prior and subject.design.ar else ()


def _other_formulas(subject: Subject, prior: PriorUsed) -> Iterator[str]:
    design = subject.design
    if design.groupings:
        yield f'tau tilde "Exponential"("mean" {digits.in_math(prior.group_scale)})'
    if any(size > 1 for grouping in design.groupings for size in grouping.blocks):
        yield f'bold(R) tilde "LKJ"({LKJ_SHAPE:g})'
    if design.ar:
        yield 'rho_j tilde "Uniform"(-1, 1)'
    for parameter in design.distribution.parameters:
        if parameter.name in prior.log_normal:
            mean, sd = map(digits.in_math, prior.log_normal[parameter.name])
            yield f'log {parameter.symbol} tilde "Normal"({mean}, {sd}^2)'


def _auto_formulas(subject: Subject, prior: PriorUsed, given: str, unit: str) -> list[str]:
    sd = digits.in_math(prior.auto_sd)
    variance = (f"({sd})^2" if "times" in sd else f"{sd}^2") + unit
    assert prior.learnt is not None
    shape = "bold(M)^(-1)" if prior.auto_form == "origin" else "bold(C)^(-1)"
    if prior.learnt.added:
        shape = f"({shape} + bold(W))"
    if prior.auto_slopes > 1:
        shape += f" slash {prior.auto_slopes}"
    if prior.auto_form == "origin":
        return [f'bold(beta){given} tilde "Normal"(bold(0), {variance} thin {shape})']
    centre = digits.in_math(prior.learnt.centres[0]) if len(subject.design.outcomes) == 1 else "log(n_c slash n_0)"
    level = f'macron(bold(x))^top bold(beta){given} tilde "Normal"({centre}, {variance})'
    slopes = f'bold(beta)_"slopes"{given} tilde "Normal"(bold(0), {variance} thin {shape})'
    return [level, slopes][: len(subject.design.names)]


def _needs_table(prior: PriorUsed) -> bool:
    return prior.kind not in ("flat", "laplace") and (
        prior.kind != "given" or prior.correlated or len(prior.means) > _MOST_INLINE
    )


def _prior_tables(subject: Subject) -> Iterator[Block]:
    fits = [fit for fit in subject.fits if fit.prior is not None and _needs_table(fit.prior)]
    keys = [key for key in subject.estimates if key[0] == "coefficient"][:_MOST_ROWS]
    bodies = [_prior_rows(fit)[:_MOST_ROWS] for fit in fits]
    correlated = [fit.label for fit in fits if fit.prior and fit.prior.correlated]
    caption = (
        "The prior of each coefficient as printed."
        + f" In {listing(correlated)} the coefficients are correlated." * bool(correlated)
    )
    for run in fitting_runs(bodies):
        names = (Cell(title(fits[i]), "center", colour=subject.colours[fits[i].label], columns=2) for i in run)
        kinds = (numeric(text) for i in run for text in ("Mean", "SD / σ" if _scaled(fits[i]) else "SD"))
        rows = [
            [(Cell(quantity(key)), *(cell for i in run for cell in bodies[i][row]))] for row, key in enumerate(keys)
        ]
        yield table(line(caption), ((Cell(), *names), (Cell("Term"), *kinds)), rows)


def _scaled(fit: Fit) -> bool:
    return fit.prior is not None and fit.prior.scaled_by_sigma


def _prior_rows(fit: Fit) -> list[tuple[Cell, Cell]]:
    pairs = zip(fit.prior.means, fit.prior.sds, strict=True) if fit.prior else ()
    # Rounding leaves a mean of zero a few ulps off.
    return [
        (numeric(digits.significant(mean * (abs(mean) > 1e-12 * sd))), numeric(digits.significant(sd)))
        for mean, sd in pairs
    ]
