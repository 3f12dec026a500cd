# Group terms in any family. Laplace's approximation by glmmTMB and clmm, and quadrature by glmer, clmm and a fine grid.
suppressMessages({library(lme4); library(glmmTMB); library(ordinal)})
source("common.R")
set.seed(14)
n <- 480
wards <- data.frame(
  ward = rep(1:40, each = 12), hospital = rep(1:10, each = 48), rater = sample(8, n, TRUE), x = round(rnorm(n), 2),
  arm = sample(c("a", "b"), n, TRUE), days = sample(1:4, n, TRUE), row = 1:n)
eta <- with(wards, 0.3 + (0.5 + rnorm(40, 0, 0.5)[ward]) * x - 0.6 * (arm == "b") + rnorm(40, 0, 0.7)[ward] +
  rnorm(10, 0, 0.6)[hospital] + rnorm(8, 0, 0.5)[rater])
wards <- within(wards, {
  event <- rbinom(n, 1, plogis(1.5 * eta))
  hits <- rbinom(n, 6, plogis(eta))
  count <- rnbinom(n, size = 3, mu = days * exp(eta))
  sparse <- count * rbinom(n, 1, plogis(1 - 0.7 * x))
  cost <- signif(rgamma(n, 4, 4 / exp(eta)), 4)
  share <- signif(rbeta(n, 20 * plogis(eta / 2), 20 * plogis(-eta / 2)), 4)
  score <- round(50 + 10 * eta + rt(n, 6) * ifelse(arm == "b", 12, 6), 1)
  grade <- findInterval(eta + rlogis(n), c(-1, 0.3, 1.5)) + 1
})
wards <- through_csv(wards, "wards")

named <- function(terms) sub("armb", "arm[b]", gsub("(Intercept)", "Intercept", terms, fixed = TRUE))
estimates <- function(terms, estimate, sd) list(term = I(named(terms)), estimate = listed(estimate), sd = listed(sd))
components <- function(covariances) {
  found <- list()
  for (group in names(covariances)) {
    covariance <- covariances[[group]]
    effects <- named(rownames(covariance))
    found[sprintf("sd(%s|%s)", effects, group)] <- sqrt(diag(covariance))
    if (length(effects) == 2) found[sprintf("cor(%s,%s|%s)", effects[1], effects[2], group)] <- cov2cor(covariance)[2]
  }
  found
}
case <- function(formula, keys, fit, coefficients, auxiliary) list(
  formula = formula, keys = keys, coefficients = coefficients, auxiliary = auxiliary,
  log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit))

by_tmb <- function(formula, keys, family, further = function(fit) list(), ...) {
  fit <- glmmTMB(as.formula(formula), wards, family, ...)
  parts <- Filter(length, summary(fit)$coefficients)
  prefixes <- c(cond = "", zi = "zero~", disp = "sigma~")
  terms <- unlist(lapply(names(parts), function(part) paste0(prefixes[part], rownames(parts[[part]]))))
  table <- do.call(rbind, parts)
  # Before 1.1.10, glmmTMB's dispersion formula is that of the variance.
  if (packageVersion("glmmTMB") < "1.1.10") table[grepl("sigma~", terms), ] <- table[grepl("sigma~", terms), ] / 2
  found <- case(
    formula, keys, fit, estimates(terms, table[, 1], table[, 2]), c(components(VarCorr(fit)$cond), further(fit)))
  if (endsWith(formula, "(1 | ward) + (1 | rater)")) {
    found$wald <- list("sd(Intercept|ward)" = exp(fit$fit$par[names(fit$fit$par) == "theta"][[1]] +
      c(-1, 1) * qnorm(0.975) * sqrt(diag(fit$sdr$cov.fixed))[names(fit$fit$par) == "theta"][[1]]))
  }
  found
}
by_clmm <- function(formula, points) {
  fit <- clmm(as.formula(sub("grade", "factor(grade)", formula)), data = wards, nAGQ = points)
  table <- summary(fit)$coefficients
  terms <- sub("^(.\\|.)$", "threshold[\\1]", rownames(table))
  case(formula, list(family = "ordinal"), fit, estimates(terms, table[, 1], table[, 2]), components(VarCorr(fit)))
}
theta <- function(fit) list(theta = sigma(fit))
crossed <- function(response) paste(response, "~ x + arm + (1 | ward) + (1 | rater)")
cases <- list(
  logit = by_tmb("event ~ x + arm + (x | ward) + (1 | rater)", list(family = "binomial"), binomial),
  probit = by_tmb(
    "cbind(hits, 6 - hits) ~ x + arm + (1 | hospital/ward)", list(family = "binomial", link = "probit"),
    binomial("probit")),
  cloglog = by_tmb(crossed("event"), list(family = "binomial", link = "cloglog"), binomial("cloglog")),
  poisson = by_tmb(
    "count ~ x + arm + offset(log(days)) + (1 | row) + (x | ward) + (1 | hospital)", list(family = "poisson"), poisson),
  negbinomial = by_tmb(crossed("count"), list(family = "negbinomial"), nbinom2, theta),
  gamma = by_tmb(crossed("cost"), list(family = "gamma"), Gamma("log"), function(fit) list(shape = sigma(fit)^-2)),
  beta = by_tmb(crossed("share"), list(family = "beta"), beta_family, function(fit) list(phi = sigma(fit))),
  student = by_tmb(
    crossed("score"), list(family = "student"), t_family, function(fit) list(nu = unname(family_params(fit)))),
  sigma = by_tmb(crossed("score"), list(submodels = list(sigma = "~ arm")), gaussian, dispformula = ~arm),
  zero_inflated = by_tmb(
    crossed("sparse"), list(family = "zero_inflated_negbinomial", submodels = list(zero = "~ x")), nbinom2, theta,
    ziformula = ~x),
  hurdle = by_tmb(crossed("sparse"), list(family = "hurdle_poisson"), truncated_poisson, ziformula = ~1),
  ordinal = by_clmm(crossed("grade"), 1),
  ordinal_quadrature = by_clmm("grade ~ x + arm + (1 | ward)", 25))
names(cases$probit$auxiliary) <- sub("ward:hospital", "hospital:ward", names(cases$probit$auxiliary))

formula <- "event ~ x + arm + (1 | ward)"
fit <- glmer(as.formula(formula), wards, binomial, nAGQ = 50)
table <- summary(fit)$coefficients
cases$logit_quadrature <- case(
  formula, list(family = "binomial"), fit, estimates(rownames(table), table[, 1], table[, 2]), components(VarCorr(fit)))
deviance <- update(fit, devFunOnly = TRUE)
rise <- function(sd) optim(fixef(fit), function(beta) deviance(c(sd, beta)))$value +
  2 * logLik(fit) - qchisq(0.95, 1)
sd <- unname(getME(fit, "theta"))
cases$logit_quadrature$profile <- sapply(list(c(0.3, sd), c(sd, 3)), function(ends) uniroot(rise, ends, tol = 1e-6)$root)
cases$logit_quadrature$modes <- listed(ranef(fit)$ward[, 1])

# No package has quadrature for these, so each ward's integral is a sum over an even grid.
by_grid <- function(formula, keys, start, nodes, log_density, auxiliary) {
  weights <- exp(-rowSums(nodes^2) / 2)
  objective <- function(p) -sum(log(exp(rowsum(log_density(p), wards$ward)) %*% weights / sum(weights)))
  fit <- optim(start, objective, method = "BFGS", hessian = TRUE, control = list(reltol = 1e-13))
  list(formula = formula, keys = keys, auxiliary = auxiliary(fit$par),
    coefficients = estimates(colnames(x), fit$par[1:3], sqrt(diag(solve(fit$hessian)))[1:3]),
    log_likelihood = -fit$value, aic = 2 * fit$value + 2 * length(start))
}
x <- model.matrix(~ x + arm, wards)
plane <- as.matrix(expand.grid(seq(-6, 6, 0.3), seq(-6, 6, 0.3)))
factor_of <- function(p) matrix(c(p[4:5], 0, p[6]), 2, dimnames = list(c("Intercept", "x"), NULL))
cases$slopes_quadrature <- by_grid(
  "event ~ x + arm + (x | ward)", list(family = "binomial"), c(0, 0.5, -0.5, 1, 0, 0.5), plane,
  function(p) -log1p(exp((1 - 2 * wards$event) * (c(x %*% p[1:3]) + x[, 1:2] %*% factor_of(p) %*% t(plane)))),
  function(p) components(list(ward = tcrossprod(factor_of(p)))))
line <- matrix(seq(-6, 6, 0.05))
cases$negbinomial_quadrature <- by_grid(
  "count ~ x + arm + offset(log(days)) + (1 | ward)", list(family = "negbinomial"), c(0, 0.5, -0.5, 1, 0.5), line,
  function(p) dnbinom(wards$count, exp(p[5]), mu = wards$days * exp(outer(c(x %*% p[1:3]), p[4] * c(line), "+")), log = TRUE),
  function(p) list(theta = exp(p[5]), "sd(Intercept|ward)" = abs(p[4])))
cases$weibull_quadrature <- by_grid(
  "Surv(cost, days > 1) ~ x + arm + (1 | ward)", list(family = "weibull"), c(0, 0.5, -0.5, 1, -0.5), line,
  function(p) {
    standard <- (log(wards$cost) - outer(c(x %*% p[1:3]), p[4] * c(line), "+")) / exp(p[5])
    (wards$days > 1) * (standard - p[5] - log(wards$cost)) - exp(standard)
  },
  function(p) list(scale = exp(p[5]), "sd(Intercept|ward)" = abs(p[4])))
freeze(cases, "groups")
