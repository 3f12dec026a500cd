"""The model in words and symbols, and what each method does with it."""

from bothways.config.options import Cluster, FitOptions
from bothways.design.design import Design
from bothways.errors import listing
from bothways.report.view import Line, code, line, math

_METHODS = {
    "ols": "least squares, with t intervals.",
    "noninformative": "the exact posterior under the standard noninformative prior.",
    "conjugate": "the exact posterior under a conjugate prior, whose covariance scales with the error variance.",
    "gibbs": "Gibbs sampling, with independent priors on the coefficients and the error variance.",
    "ridge": "least squares with a penalty on the squared slopes.",
    "lasso": "least squares with a penalty on the absolute slopes.",
    "bayes_lasso": "Gibbs sampling under the Laplace prior of Park and Casella, on centred columns of unit length.",
    "mle": "maximum likelihood, with Wald intervals.",
    "firth": "Firth's penalised likelihood, with profile intervals and tests (Wald intervals for predictions).",
    "reml": "restricted maximum likelihood, with t intervals on Satterthwaite's degrees of freedom.",
    "bayes": "the posterior, by Markov chain Monte Carlo.",
}
_LINKS = {
    "logit": ("log odds", "log p_i/(1 - p_i)"),
    "probit": ("probit", "Phi^(-1)(p_i)"),
    "cloglog": ("complementary log-log", "log(-log(1 - p_i))"),
}
_LOG_LINK = {
    "poisson": ('y_i tilde "Poisson"(mu_i)',),
    "negbinomial": ('y_i tilde "NegBinomial"(mu_i, theta)', '"Var"(y_i) = mu_i + mu_i^2 slash theta'),
    "gamma": ('y_i tilde "Gamma"("shape" nu, "mean" mu_i)',),
}


def model_name(design: Design) -> str:
    if design.family == "binomial":
        return {"probit": "probit", "cloglog": "complementary log-log"}.get(design.link or "", "logistic")
    names = {"gaussian": "linear", "poisson": "Poisson", "multinomial": "softmax", "negbinomial": "negative binomial"}
    return (names | {"mixed": "linear mixed", "autoregressive": f"AR({design.ar}) error"}).get(design.kind, design.kind)


def method_words(design: Design, options: FitOptions) -> str:
    words = _METHODS[options.method]
    if design.kind == "mixed" and options.method == "mle":
        words = _METHODS["reml"].removeprefix("restricted ")
    if options.penalty is not None:
        choice = "chosen by cross-validation" if options.penalty == "cv" else "fixed"
        scale = "columns scaled to unit variance" if options.standardize else "the columns as they are"
        words += f" The penalty is {choice} and applies to {scale}. No interval is given, as none would be valid."
    if isinstance(options.se, Cluster):
        words += (
            f" Standard errors are clustered by {options.se.cluster}, with HC1 scaling and t on one degree of freedom "
            "fewer than the clusters."
        )
    return words + " Standard errors are HC3, with t on the residual degrees of freedom." * (options.se == "hc3")


def meaning(design: Design) -> Line:
    response, scale = design.response, f"on the {_LINKS[design.link if design.link in _LINKS else 'logit'][0]} scale."
    if response.classes:
        words = line(f"Each class is compared with the baseline class, {response.classes[0]}, {scale}")
    elif response.event is not None:
        words = line("The modelled event is that ", code(response.label), f" is {response.event}, {scale}")
    elif design.family == "binomial":
        words = line("The successes in ", math("n_i"), f" trials are modelled, {scale}")
    else:
        words = line("Coefficients are on the log scale." * (design.family in _LOG_LINK))
    if design.groupings:
        sizes = listing(f"{len(grouping.levels):,} of {grouping.name}" for grouping in design.groupings)
        words += line("Each group has effects ", math("bold(u)_g"), f" of its own; there are {sizes}.")
    words += line("The errors are stationary, and the intercept belongs to the regression mean." * bool(design.ar))
    factors = [variable for variable in design.coding.variables if variable.levels]
    if baselines := [f"{v.levels[0]} for {v.label}" for v in factors if v.contrast == "treatment"]:
        words += line(f" The baseline level is {listing(baselines, most=30)}.")
    for factor in factors:
        if factor.contrast != "treatment":
            words += line(f" {factor.label} has {factor.contrast} contrasts.")
    return words


def formulas(design: Design) -> tuple[str, ...]:
    linear = "bold(x)_i^top bold(beta)" + " + o_i" * design.has_offset
    normal = f'y_i tilde "Normal"(mu_i, sigma^2{" slash w_i" * (design.weighting == "precision")})'
    if design.ar:
        terms = [f"phi.alt_{lag} e_(i-{lag})" for lag in range(1, design.ar + 1)]
        past = " + ".join(terms if design.ar < 4 else [terms[0], "dots.c", terms[-1]])
        return f"y_i = {linear} + e_i", f"e_i = {past} + epsilon_i", 'epsilon_i tilde "Normal"(0, sigma^2)'
    if design.groupings:
        return normal, f"mu_i = {linear} + bold(z)_i^top bold(u)", 'bold(u)_g tilde "Normal"(bold(0), bold(Sigma))'
    if design.family == "gaussian":
        return normal, f"mu_i = {linear}"
    if design.family in _LOG_LINK:
        return *_LOG_LINK[design.family], f"log mu_i = {linear}"
    if design.family == "binomial":
        distribution = '"Binomial"(n_i, p_i)' if design.response.trials else '"Bernoulli"(p_i)'
        return f"y_i tilde {distribution}", f"{_LINKS[design.link or 'logit'][1]} = {linear}"
    return 'y_i tilde "Categorical"(bold(p)_i)', "log p_(i c)/p_(i 0) = bold(x)_i^top bold(beta)_c"
