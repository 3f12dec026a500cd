"""The methods, worded for a paper: a paragraph for each analysis, one on the software, and the references."""

from collections.abc import Iterator, Mapping, Sequence

from bothways.config.options import Cluster
from bothways.config.schema import Config
from bothways.design.design import Design
from bothways.errors import counted, listing
from bothways.report import digits
from bothways.report.parts.model import model_name
from bothways.report.references import cite, with_citations
from bothways.report.subject import Subject, quantity
from bothways.report.view import Line, code, line
from bothways.results import LASSO_HYPERPRIOR, LKJ_SHAPE, Fit, PriorUsed
from bothways.results.simulation import Simulation

_MOST_LISTED = 6
_LEFT_OUT = {"subset": "outside the subset", "missing": "with a missing value", "weight": "with zero weight"}


def analysis_methods(subject: Subject, simulation: Simulation | None) -> Line:
    """It states settings, and no number that depends on draws."""
    design = subject.design
    sentences = [*_data(subject), _estimation(subject)]
    if any(fit.statistics.get("elpd_loo") is not None for fit in subject.fits):
        sentences.append(f"Predictive accuracy was estimated by leave-one-out cross-validation {cite('loo')}.")
    if simulation is not None and simulation.rows:
        sentences.append(
            f"Bias, coverage and interval width were estimated, with Monte Carlo standard errors {cite('simulation')}, "
            f"by refitting {simulation.datasets:,} data sets drawn from the fitted model at each of "
            f"{listing(f'{n:,}' for n in simulation.sizes)} observations."
        )
    model = f"{'an' if design.ar else 'a'} {model_name(design)} regression"
    if not design.outline.linear and not design.is_probability:  # whose names tell their links
        model += f" with a {design.outline.link} link"
    return line(
        f"We fitted {model}, ",
        code(subject.analysis.formula),
        f", to {design.n:,.0f} observations. " + " ".join(sentences),
    )


def _data(subject: Subject) -> Iterator[str]:
    analysis, design = subject.analysis, subject.design
    profile, response = design.profile, design.response
    if reasons := [f"{count:,} {_LEFT_OUT.get(why, why)}" for why, count in profile.left_out.items() if count]:
        yield f"Of {counted(profile.rows_read, 'row')}, we left out {listing(reasons)}."
    if analysis.subset:
        yield f"The subset was {analysis.subset}."
    if analysis.weights:
        yield f"The column {analysis.weights.column} gave {analysis.weights.kind} weights."
    if response.event is not None:
        yield f"The modelled event was that {response.label} is {response.event}."
    if response.classes:
        yield f"The baseline class was {response.classes[0]}."
    factors = [variable for variable in design.coding.variables if variable.levels]
    if baselines := [f"{v.levels[0]} for {v.label}" for v in factors if v.contrast == "treatment"]:
        yield f"Factors had treatment coding, with baseline {listing(baselines, most=_MOST_LISTED)}."
    for variable in factors:
        if variable.contrast != "treatment":
            yield f"{variable.label} had {variable.contrast} contrasts."
    if design.groupings:
        sizes = listing(f"{len(grouping.levels):,} levels of {grouping.name}" for grouping in design.groupings)
        yield f"Group effects were normal, for {sizes}."


def _estimation(subject: Subject) -> str:
    ways = [_way(subject, fit) for fit in subject.fits]
    if len(ways) == 1:
        return f"The model was estimated {ways[0]}."
    *earlier, last = (f"({number}) {way}" for number, way in enumerate(ways, 1))
    return f"The model was estimated {'; '.join(earlier)}; and {last}."


def _way(subject: Subject, fit: Fit) -> str:
    text = f"by {with_citations(subject.analysis.method(fit.label).in_paper)}"
    if details := [*_intervals(subject, fit), *_priors(subject.design, fit.prior)]:
        text += f", with {listing(details, most=None)}"
    if fit.sampler:
        text += f", running {fit.sampler.chains} chains to a target effective sample size of {fit.sampler.target:,}"
    failures = {"not_converged": " (this did not converge)", "not_estimable": " (this gave no estimates)"}
    return text + failures.get(fit.status, "")


def _intervals(subject: Subject, fit: Fit) -> Iterator[str]:
    options = subject.analysis.fits[fit.label]
    if isinstance(options.se, Cluster):
        yield f"t intervals from standard errors clustered by {options.se.cluster}"
    elif options.se == "hc3":
        yield f"t intervals from HC3 standard errors {cite('hc3')}"
    elif options.penalty is not None:
        cv = options.penalty == "cv"
        penalty = "chosen by cross-validation" if cv else f"of {digits.significant(float(options.penalty), 6)}"
        yield f"a penalty {penalty} on the {'standardised' if options.standardize else 'unstandardised'} slopes"
    elif intervals := subject.analysis.method(fit.label).intervals_in_paper:
        yield with_citations(intervals)


def _priors(design: Design, prior: PriorUsed | None) -> Iterator[str]:
    if prior is None:
        return
    yield _coefficient_prior(design, prior)
    if prior.a or prior.b:
        shape, rate = (digits.significant((value or 0) / 2, 6) for value in (prior.a, prior.b))
        yield f"a gamma prior (shape {shape}, rate {rate}) on the precision 1/σ²"
    elif prior.sigma_from_residuals:
        yield "σ² inferred from the least-squares residuals alone"
    elif prior.a is not None:
        yield "a prior density proportional to 1/σ² on σ²"
    if design.groupings:
        yield f"exponential priors (mean {digits.significant(prior.group_scale)}) on the standardised group SDs"
    if any(size > 1 for grouping in design.groupings for size in grouping.blocks):
        yield f"an LKJ({LKJ_SHAPE:g}) prior on the group correlations"
    if design.ar:
        yield "uniform priors on the partial autocorrelations"
    for name, (mean, sd) in prior.log_normal.items():
        symbol = quantity(("auxiliary", "", name))
        yield f"a normal prior (mean {digits.significant(mean)}, SD {digits.significant(sd)}) on log {symbol}"


def _coefficient_prior(design: Design, prior: PriorUsed) -> str:
    unit = " in units of σ" * prior.scaled_by_sigma
    if prior.kind == "flat":
        return "a flat prior on the coefficients"
    if prior.kind == "laplace":
        return "Laplace priors on the slopes, a gamma prior (shape {:g}, rate {:g}) on λ²".format(*LASSO_HYPERPRIOR)
    if prior.kind == "auto":
        scale = f"SD {digits.significant(prior.auto_sd)}{unit}"
        centre = "zero" if prior.auto_form == "origin" else "the intercept-only fit"
        prior_words = f"a weakly informative normal prior (centred on {centre}, {scale})"
        prior_words += " on the linear predictor"
        if prior.auto_slopes > 1:
            prior_words += f", its variance shared among {prior.auto_slopes:,} orthonormalised predictors"
        if prior.learnt and prior.learnt.added:
            prior_words += f" (widened, in view of the data, for {listing(prior.learnt.added, most=_MOST_LISTED)})"
        return prior_words
    if prior.correlated or len(prior.means) > _MOST_LISTED or len(design.outcomes) > 1:
        return "a multivariate normal prior on the coefficients, which the full report tabulates"
    each = (
        f"{name}: mean {digits.significant(mean * (abs(mean) > 1e-12 * sd))}, SD {digits.significant(sd)}"
        for name, mean, sd in zip(design.names, prior.means, prior.sds, strict=True)
    )
    return f"independent normal priors on the coefficients ({'; '.join(each)}{'; SDs' * bool(unit)}{unit})"


def shared_methods(config: Config, fits: Sequence[Fit], versions: Mapping[str, str]) -> Line:
    """What holds for every analysis."""
    kinds = {"confidence": "confidence intervals", "credible": "equal-tailed credible intervals"}
    used = [name for kind, name in kinds.items() if any(fit.interval == kind for fit in fits)]
    sentences = [f"We report {digits.percent(config.level)} {listing(used)}."] if used else []
    if "credible" in {fit.interval for fit in fits}:
        sentences.append("Bayesian point estimates are posterior means.")
    libraries = ["NumPy", "SciPy", *sorted({name for fit in fits for name in fit.software})]
    if any(fit.sampler for fit in fits):
        libraries.append("arviz-stats")
        sentences.append(
            "Convergence required a rank-normalised split R-hat below 1.01, the target bulk effective sample size, "
            f"and half that in the tails {cite('rhat')}."
        )
    libraries += ["Matplotlib", "Snakemake"]
    software = [
        f"{name} {versions.get(name.lower(), '')} {cite(name.lower().removesuffix('-stats'))}" for name in libraries
    ]
    sentences.append(
        f"All results were computed by bothways {versions.get('bothways', '')} with random seed {config.seed}, on "
        f"Python {versions.get('python', '')} with {listing(software, most=None)}."
    )
    return line(" ".join(sentences))
