# Intervals for variance components: lme4's profiles of the likelihood, a direct profile of REML's, and Wald's.
suppressMessages(library(lme4))
source("common.R")

visits <- read_data("data/visits.csv")
sleep <- example_data("mixed/sleepstudy")
pastes <- example_data("mixed/pastes")
penicillin <- example_data("mixed/penicillin")
case <- function(data, formula, method, terms, limits) list(
  data = attr(data, "path"), formula = formula, method = method, terms = listed(terms),
  limits = list(lower = listed(limits[, 1]), upper = listed(limits[, 2])))

profiled <- function(data, formula, terms) case(data, formula, "mle", c(terms, "sigma"),
  confint(profile(lmer(formula, data, REML = FALSE), which = "theta_", delta = 0.05, alphamax = 0.02)))

# With one random intercept, lme4's REML criterion is a function of sd / sigma alone.
intraclass <- function(data, formula, term) {
  model <- lmer(formula, data)
  criterion <- lmer(formula, data, devFunOnly = TRUE)
  rise <- function(share) criterion(sqrt(share / (1 - share))) - REMLcrit(model) - qchisq(0.95, 1)
  best <- getME(model, "theta")^2 / (1 + getME(model, "theta")^2)
  lower <- if (rise(0) < 0) 0 else uniroot(rise, c(0, best), tol = 1e-12)$root
  case(data, formula, "reml", term, cbind(lower, uniroot(rise, c(best, 0.9999), tol = 1e-12)$root))
}

slopes <- c("sd(Intercept|Subject)", "cor(Intercept,Days|Subject)", "sd(Days|Subject)")

# nlme's scales. Its own Hessian is by coarse differences, so this takes one of the restricted likelihood itself.
x <- model.matrix(~ Days, sleep)
restricted <- function(p) {
  between <- outer(exp(p[1:2]), exp(p[1:2])) * matrix(c(1, tanh(p[3]), tanh(p[3]), 1), 2)
  v <- x %*% between %*% t(x) * outer(sleep$Subject, sleep$Subject, "==") + exp(2 * p[4]) * diag(nrow(x))
  root <- t(chol(v))
  gls <- lm.fit(forwardsolve(root, x), forwardsolve(root, sleep$Reaction))
  sum(log(diag(root))) + sum(log(abs(diag(qr.R(gls$qr))))) + sum(gls$residuals^2) / 2
}
best <- optim(c(3, 2, 0, 3), restricted, method = "BFGS", control = list(reltol = 1e-15), hessian = TRUE)
wald <- best$par + outer(sqrt(diag(solve(best$hessian))), qnorm(c(0.025, 0.975)))
freeze(list(
  slopes = profiled(sleep, "Reaction ~ Days + (Days | Subject)", slopes),
  reaching_zero = profiled(pastes, "strength ~ (1 | batch / cask)", c("sd(Intercept|batch:cask)", "sd(Intercept|batch)")),
  crossed = profiled(penicillin, "diameter ~ (1 | plate) + (1 | sample)", c("sd(Intercept|plate)", "sd(Intercept|sample)")),
  at_zero = profiled(visits, "count ~ y + (1 | sex)", "sd(Intercept|sex)"),
  intraclass = intraclass(visits, "y ~ arm * visit + (1 | id)", "icc(id)"),
  intraclass_from_zero = intraclass(visits, "y ~ visit + (1 | dose)", "icc(dose)"),
  wald = case(sleep, "Reaction ~ Days + (Days | Subject)", "reml", c(slopes[c(1, 3, 2)], "sigma"),
    rbind(exp(wald[1:2, ]), tanh(wald[3, ]), exp(wald[4, ])))), "variances")
