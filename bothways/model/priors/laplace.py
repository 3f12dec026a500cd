"""The prior of the Bayesian lasso (Park and Casella, 2008). numerics/gibbs.py samples under it."""

from bothways.design.design import Design
from bothways.model.priors.base import Numerals, Wording
from bothways.results import LASSO_HYPERPRIOR, PriorUsed


def wording(design: Design, used: PriorUsed, write: Numerals) -> Wording:
    shape, rate = LASSO_HYPERPRIOR
    slopes = 'beta_j | sigma, lambda tilde "Laplace"(0, sigma slash lambda)'
    return Wording(
        f"Laplace priors on the slopes, a gamma prior (shape {shape:g}, rate {rate:g}) on λ²",
        (slopes, f'lambda^2 tilde "Gamma"("shape" {shape:g}, "rate" {rate:g})'),
    )
