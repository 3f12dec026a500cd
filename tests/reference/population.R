# Population averages for the toenail trial, by integrate() and the delta method on glmer's full Hessian.
# The values are frozen in tests/explanation/test_population_averages.py. Run it from the repository's root.
library(lme4)
d <- read.csv("examples/repeated_binary/toenail.csv", stringsAsFactors = TRUE)
fit <- glmer(separation ~ treatment * month + (1 | patient), d, binomial, nAGQ = 50, control = glmerControl("bobyqa"))
estimate <- c(getME(fit, "theta"), fixef(fit))
covariance <- 2 * solve(numDeriv::hessian(update(fit, devFunOnly = TRUE), estimate, method.args = list(r = 2, d = 0.01)))
months <- sort(unique(d$month))
shares <- as.vector(table(d$month)) / nrow(d)
over_groups <- function(eta, sd) {
  sapply(eta, function(one) integrate(function(u) plogis(one + sd * u) * dnorm(u), -9, 9, rel.tol = 1e-10)$value)
}
eta <- function(p, treated, month) p[2] + p[3] * treated + (p[4] + p[5] * treated) * month
quantities <- function(p) {
  c(
    effect = sum(shares * (over_groups(eta(p, 1, months), p[1]) - over_groups(eta(p, 0, months), p[1]))),
    typical_effect = sum(shares * (plogis(eta(p, 1, months)) - plogis(eta(p, 0, months)))),
    logit_at_12 = qlogis(unname(over_groups(eta(p, 1, 12), p[1])))
  )
}
gradient <- numDeriv::jacobian(quantities, estimate, method.args = list(r = 2))
print(cbind(estimate = quantities(estimate), sd = sqrt(diag(gradient %*% covariance %*% t(gradient)))), digits = 7)
