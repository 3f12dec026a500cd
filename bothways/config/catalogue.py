"""Which methods fit which model, and which options each can honour."""

from typing import NamedTuple


class Methods(NamedTuple):
    default: tuple[str, ...]
    further: tuple[str, ...] = ()


MODELS = {
    "gaussian": Methods(("ols", "noninformative", "conjugate", "gibbs"), ("ridge", "lasso", "bayes_lasso")),
    "binomial": Methods(("mle", "bayes"), ("firth",)),
    "poisson": Methods(("mle", "bayes")),
    "multinomial": Methods(("mle", "bayes")),
    "negbinomial": Methods(("mle", "bayes")),
    "gamma": Methods(("mle", "bayes")),
    "mixed": Methods(("reml", "bayes"), ("mle",)),
    "autoregressive": Methods(("mle", "bayes")),
}
MODELS_WITH_SIGMA = ("gaussian", "mixed", "autoregressive")

OPTIONS = {
    "ols": ("se",),
    "noninformative": ("ess",),
    "conjugate": ("prior", "ess"),
    "gibbs": ("prior", "ess", "max_draws"),
    "ridge": ("penalty", "standardize"),
    "lasso": ("penalty", "standardize"),
    "bayes_lasso": ("ess", "max_draws"),
    "mle": ("se",),
    "firth": (),
    "reml": (),
    "bayes": ("prior", "ess", "max_draws"),
}

OPTION_DEFAULTS = {"prior": "auto", "ess": 4000, "se": "classical", "penalty": "cv", "standardize": True}
