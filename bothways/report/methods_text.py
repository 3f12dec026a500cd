"""The methods, worded for a paper: a paragraph for each analysis, one on the software, and the references."""

from collections.abc import Iterator, Mapping, Sequence

from bothways.config.options import Cluster, FitOptions
from bothways.config.schema import Config
from bothways.design.design import Design
from bothways.errors import counted, listing
from bothways.report import digits
from bothways.report.parts.likelihood import model_name
from bothways.report.references import cite
from bothways.report.subject import Subject
from bothways.report.view import Line, code, line
from bothways.results import DISPERSION_PRIOR, LASSO_HYPERPRIOR, LKJ_SHAPE, Fit, PriorUsed
from bothways.results.simulation import Simulation

_MOST_LISTED = 6
_METHODS = {
    "ols": "ordinary least squares",
    "noninformative": "exact Bayesian inference",
    "conjugate": "exact Bayesian inference under a conjugate prior",
    "gibbs": "Gibbs sampling",
    "ridge": f"ridge regression {cite('ridge')}",
    "lasso": f"the lasso {cite('lasso')}",
    "bayes_lasso": f"the Bayesian lasso {cite('bayes_lasso')}",
    "mle": "maximum likelihood",
    "firth": f"penalised likelihood {cite('firth')}",
    "reml": "restricted maximum likelihood",
    "bayes": "Markov chain Monte Carlo",
}
_LEFT_OUT = {"subset": "outside the subset", "missing": "with a missing value", "weight": "with zero weight"}


def analysis_methods(subject: Subject, simulation: Simulation | None) -> Line:
    """It states settings, and no number that depends on draws."""
    design, name = subject.design, model_name(subject.design).replace("softmax", "multinomial logistic")
    sentences = [*_data(subject), _estimation(subject)]
    if any(fit.statistics.get("elpd_loo") is not None for fit in subject.fits):
        sentences.append(f"Predictive accuracy was estimated by leave-one-out cross-validation {cite('loo')}.")
    if simulation is not None and simulation.rows:
        sentences.append(
            f"Bias, coverage and interval width were estimated, with Monte Carlo standard errors {cite('simulation')}, "
            f"by refitting {simulation.datasets:,} data sets drawn from the fitted model at each of "
            f"{listing(f'{n:,}' for n in simulation.sizes)} observations."
        )
    link = " with a log link" * (design.family in ("poisson", "negbinomial", "gamma"))
    return line(
        f"We fitted {'an' if design.ar else 'a'} {name} regression{link}, ",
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
    details = [*_intervals(subject.design, subject.analysis.fits[fit.label]), *_priors(subject.design, fit.prior)]
    text = f"by {_METHODS[fit.method]}" + f", with {listing(details, most=None)}" * bool(details)
    if fit.sampler:
        text += f", running {fit.sampler.chains} chains to a target effective sample size of {fit.sampler.target:,}"
    failures = {"not_converged": " (this did not converge)", "not_estimable": " (this gave no estimates)"}
    return text + failures.get(fit.status, "")


def _intervals(design: Design, options: FitOptions) -> Iterator[str]:
    if isinstance(options.se, Cluster):
        yield f"t intervals from standard errors clustered by {options.se.cluster}"
    elif options.se == "hc3":
        yield f"t intervals from HC3 standard errors {cite('hc3')}"
    elif options.penalty is not None:
        cv = options.penalty == "cv"
        penalty = "chosen by cross-validation" if cv else f"of {digits.significant(float(options.penalty), 6)}"
        yield f"a penalty {penalty} on the {'standardised' if options.standardize else 'unstandardised'} slopes"
    elif design.kind == "mixed" and options.method != "bayes":
        yield f"t intervals on approximate degrees of freedom {cite('satterthwaite')}"
    elif kind := {"ols": "t", "mle": "Wald", "firth": "profile-likelihood"}.get(options.method):
        yield f"{kind} intervals"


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
    if name := {"negbinomial": "θ", "gamma": "shape"}.get(design.family):
        yield "a normal prior (mean {:g}, SD {:g}) on log ".format(*DISPERSION_PRIOR) + name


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
    if sampled := any(fit.sampler for fit in fits):
        sentences.append(
            "Convergence required a rank-normalised split R-hat below 1.01, the target bulk effective sample size, "
            f"and half that in the tails {cite('rhat')}."
        )
    methods = {(analysis.kind, fit.method) for analysis in config.analyses.values() for fit in analysis.fits.values()}
    by_statsmodels = any(m in ("ols", "mle") and kind not in ("mixed", "autoregressive") for kind, m in methods)
    packages = [
        ("NumPy", "numpy", "numpy", True),
        ("SciPy", "scipy", "scipy", True),
        ("statsmodels", "statsmodels", "statsmodels", by_statsmodels),
        ("scikit-learn", "scikit-learn", "scikit-learn", any(fit.method == "lasso" for fit in fits)),
        ("arviz-stats", "arviz-stats", "arviz", sampled),
        ("Matplotlib", "matplotlib", "matplotlib", True),
        ("Snakemake", "snakemake", "snakemake", True),
    ]
    software = [f"{name} {versions.get(package, '')} {cite(key)}" for name, package, key, used in packages if used]
    sentences.append(
        f"All results were computed by bothways {versions.get('bothways', '')} with random seed {config.seed}, on "
        f"Python {versions.get('python', '')} with {listing(software, most=None)}."
    )
    return line(" ".join(sentences))
