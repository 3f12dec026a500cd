"""Which methods fit which model, and which options each can honour."""

from typing import NamedTuple


class Methods(NamedTuple):
    default: tuple[str, ...]
    further: tuple[str, ...] = ()


MODELS = {
    "gaussian": Methods(("ols", "noninformative", "conjugate", "gibbs")),
    "binomial": Methods(("mle", "bayes")),
    "poisson": Methods(("mle", "bayes")),
    "multinomial": Methods(("mle", "bayes")),
}

OPTIONS = {
    "ols": (),
    "noninformative": ("ess",),
    "conjugate": ("prior", "ess"),
    "gibbs": ("prior", "ess", "max_draws"),
    "mle": (),
    "bayes": ("prior", "ess", "max_draws"),
}

OPTION_DEFAULTS = {"prior": "auto", "ess": 4000}
