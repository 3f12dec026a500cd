"""The model, each method, and each prior as it was used."""

from collections.abc import Iterator

from bothways.errors import listing
from bothways.report import digits
from bothways.report.parts import likelihood
from bothways.report.subject import Subject, quantity, title
from bothways.report.tables import fitting_runs, numeric, table
from bothways.report.view import Block, Cell, Equations, Heading, Line, Paragraph, code, line, math
from bothways.results import DISPERSION_PRIOR, LASSO_HYPERPRIOR, LKJ_SHAPE, Fit, PriorUsed

_MOST_INLINE = 4
_MOST_ROWS = 200


def blocks(subject: Subject) -> Iterator[Block]:
    yield Heading("Model and priors")
    yield Paragraph(line("The formula is ", code(subject.analysis.formula), ". ") + likelihood.meaning(subject.design))
    yield Equations(likelihood.formulas(subject.design))
    for fit in subject.fits:
        words = likelihood.method_words(subject.design, subject.analysis.fits[fit.label])
        yield Paragraph(
            line(subject.tag(fit), f": {words}") + _prior_words(subject, fit.prior) + _other_words(subject, fit.prior)
        )
        if fit.prior is not None:
            yield Equations(_prior_formulas(subject, fit.prior))
    yield from _prior_tables(subject)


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
    if symbol := {"negbinomial": "theta", "gamma": "nu"}.get(design.family):
        yield 'log {} tilde "Normal"({:g}, {:g}^2)'.format(symbol, *DISPERSION_PRIOR)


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
