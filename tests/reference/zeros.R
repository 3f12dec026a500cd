# Zero-inflated and hurdle counts, by pscl. Its hurdle models the odds of a count above zero, so the sign is turned.
suppressMessages({library(pscl); library(sandwich)})
source("common.R")
set.seed(5)
n <- 300
catch <- data.frame(
  depth = round(rnorm(n), 2), gear = sample(c("line", "net", "trap"), n, TRUE), wind = round(runif(n, 0, 10), 1),
  hours = sample(1:4, n, TRUE), boats = sample(1:3, n, TRUE))
catch$fish <- with(catch, rbinom(n, 1, plogis(1.5 - 0.25 * wind + 0.6 * (gear == "net"))) *
  rnbinom(n, size = 2, mu = hours * exp(0.3 + 0.4 * depth + 0.5 * (gear == "net"))))
catch <- through_csv(catch, "catch")

by_name <- function(fit, sign, covariance = vcov(fit)) {
  terms <- sub("^zero_", "zero~", sub("^count_", "", names(coef(fit))))
  terms <- sub("gear(.+)", "gear[\\1]", sub("(Intercept)", "Intercept", terms, fixed = TRUE))
  c(list(term = terms), wald(coef(fit) * ifelse(grepl("zero", terms), sign, 1), sqrt(diag(covariance))))
}
cases <- list()
for (kind in c("zero_inflated", "hurdle")) for (counts in c("poisson", "negbinomial")) for (plain in c(TRUE, FALSE)) {
  inflated <- kind == "zero_inflated"
  formula <- if (plain) fish ~ depth + gear | 1 else fish ~ depth + gear + offset(log(hours)) | wind + gear
  # Rows are repeated, since with weights zeroinfl stops short of the negative binomial's maximum.
  rows <- if (plain) catch else catch[rep(1:n, catch$boats), ]
  fit <- (if (inflated) zeroinfl else hurdle)(
    formula, rows, dist = c(poisson = "poisson", negbinomial = "negbin")[[counts]], reltol = 1e-15)
  cases[[paste(kind, counts, if (plain) "plain" else "full")]] <- list(
    coefficients = by_name(fit, if (inflated) 1 else -1), theta = unname(fit$theta),
    log_likelihood = as.numeric(logLik(fit)), aic = AIC(fit), fitted = listed(fitted(fit)[1:5]),
    pearson = listed(residuals(fit, "pearson")[1:5]),
    # The small-sample factor counts the count part's 4 coefficients.
    clustered = if (plain && counts == "poisson") listed(sqrt(diag(vcovCL(fit, catch$wind, "HC0")) * (n - 1) / (n - 4))))
}
freeze(cases, "zeros")
