# Robust errors from sandwich and fixest. The degrees of freedom from clubSandwich are in conventions.R.
source("common.R")
library(sandwich)
library(fixest)

data("PetersenCL", package = "sandwich")
petersen <- through_csv(transform(PetersenCL, x = round(x, 3), y = round(y, 3)), "petersen")
grunfeld <- read_data("data/grunfeld.csv")
fatalities <- read_data("data/fatalities.csv")

clustered <- function(...) list(cluster = listed(c(...)), intervals = "conventional")
case <- function(data, formula, se, model, covariance, df, family = "gaussian") {
  method <- if (family == "gaussian") "ols" else "mle"
  list(data = attr(data, "path"), formula = formula,
       keys = list(family = family, fits = list(it = list(method = method, se = se))),
       expected = wald(coef(model), sqrt(diag(covariance)), df))
}
by_row <- function(data, formula, type, family = "gaussian") {
  model <- glm(as.formula(formula), family, data, control = list(epsilon = 1e-14))
  case(data, formula, tolower(type), model, vcovHC(model, type), df.residual(model), family)
}
by_fixest <- function(data, formula, cluster, family = "gaussian") {
  model <- if (family == "gaussian") feols(as.formula(formula), data, fixef.tol = 1e-10) else
    feglm(as.formula(formula), data, family, glm.tol = 1e-12, fixef.tol = 1e-10)
  if (is.null(cluster)) {
    return(case(data, formula, "hc1", model, vcov(model, "hetero"), degrees_freedom(model, "resid"), family))
  }
  df <- min(sapply(cluster, function(name) length(unique(data[[name]])))) - 1
  case(data, formula, clustered(cluster), model, vcov(model, cluster = cluster), df, family)
}

freeze(list(
  hc1 = by_row(petersen, "y ~ x", "HC1"),
  hc2 = by_row(grunfeld, "inv ~ value + capital", "HC2"),
  hc1.poisson = by_row(fatalities, "fatal ~ beertax + log(pop)", "HC1", "poisson"),
  hc2.poisson = by_row(fatalities, "fatal ~ beertax + log(pop)", "HC2", "poisson"),
  one_way = by_fixest(petersen, "y ~ x", "firm"),
  two_way = by_fixest(petersen, "y ~ x", c("firm", "year")),
  two_way.logistic = by_fixest(petersen, "I(y > 0) ~ x", c("firm", "year"), "binomial"),
  two_way.repaired = by_fixest(fatalities, "rate ~ beertax + unemp + factor(year)", c("state", "year")),
  absorbed.hc1 = by_fixest(grunfeld, "inv ~ value + capital | firm + year", NULL),
  absorbed.nested = by_fixest(grunfeld, "inv ~ value + capital | firm", "firm"),
  absorbed.crossed = by_fixest(grunfeld, "inv ~ value + capital | firm", "year"),
  absorbed.both = by_fixest(fatalities, "rate ~ beertax + unemp | state + year", "state"),
  absorbed.two_way = by_fixest(fatalities, "rate ~ beertax + unemp | state + year", c("state", "year")),
  absorbed.repaired = by_fixest(fatalities, "rate ~ beertax + unemp + factor(year) | state", c("state", "year")),
  absorbed.poisson = by_fixest(fatalities, "fatal ~ beertax + unemp | state + year", "state", "poisson")
), "errors")
