# Regression diagnostics from stats, car and lme4, and leave-one-out from loo and rstanarm.
source("common.R")
suppressMessages({library(car); library(lme4); library(loo); library(rstanarm)})
cars <- read_data("../../data/cars.csv")
mtcars <- read_data("data/mtcars.csv")
warpbreaks <- read_data("../../examples/anova/warpbreaks.csv")
sleep <- read_data("../../examples/mixed/sleepstudy.csv")
exact <- glm.control(epsilon = 1e-14, maxit = 100)

diagnosed <- function(fit, data, keys) {
  list(data = attr(data, "path"), formula = deparse1(formula(fit)), keys = keys, leverage = listed(hatvalues(fit)),
       fitted = listed(fitted(fit)), cook = if (inherits(fit, "lm")) listed(cooks.distance(fit)))
}
linear <- lm(mpg ~ wt + hp + factor(cyl), mtcars, weights = qsec)
stopping <- lm(dist ~ speed, cars)
worst <- which.max(cooks.distance(stopping))

# A log-likelihood matrix that the test can rebuild without random numbers. The last column has a heavy tail.
# The tail's length, 3 sqrt(draws), is whole: loo would round it up, and ArviZ down.
draws <- qnorm((1:3600 * 0.6180339887498949) %% 1)
logs <- sapply(c(0.1, 0.5, 1, 1.5, 2.5, 5), function(y) dnorm(y, draws * 0.5, log = TRUE))
smoothed <- suppressWarnings(loo(logs, r_eff = rep(1, 6)))

# rstanarm centres the predictors under its intercept, so the intercept goes in as an ordinary column.
left_out <- function(formula, data, family, sd) {
  frame <- model.frame(as.formula(formula), data)
  x <- model.matrix(terms(frame), frame)
  y <- as.numeric(model.response(frame))
  fit <- stan_glm.fit(`colnames<-`(x, paste0("x", seq_len(ncol(x)))), y, family = get(family)(), prior = normal(0, sd),
                      prior_intercept = NULL, chains = 4, iter = 6000, warmup = 1000, refresh = 0, seed = 1)
  mean <- get(family)()$linkinv(x %*% t(as.matrix(fit)[, seq_len(ncol(x))]))
  logs <- t(if (family == "poisson") dpois(y, mean, log = TRUE) else dbinom(y, 1, mean, log = TRUE))
  found <- loo(logs, r_eff = relative_eff(exp(logs), rep(1:4, each = 5000)))
  list(data = attr(data, "path"), formula = formula,
       keys = list(family = family, fits = list(bayes = list(prior = list(mean = 0, sd = sd)))),
       elpd_loo = found$estimates[1, 1], elpd_loo_se = found$estimates[1, 2], p_loo = found$estimates[2, 1])
}

mle <- list(mle = NULL)
freeze(list(
  linear = c(diagnosed(linear, mtcars, list(weights = list(column = "qsec", kind = "precision"), fits = list(ols = NULL))),
             list(residual = listed(rstandard(linear)), inflation = listed(vif(linear)[, 3]^2),
                  normality_p = shapiro.test(rstandard(linear))$p.value)),
  stopping = c(diagnosed(stopping, cars, list(fits = list(ols = NULL))),
               list(outlier_p = unname(50 * 2 * pt(-abs(rstudent(stopping)[worst]), df.residual(stopping) - 1)))),
  logistic = diagnosed(glm(am ~ wt, binomial, mtcars, control = exact), mtcars, list(family = "binomial", fits = mle)),
  probit = diagnosed(glm(am ~ wt, binomial("probit"), mtcars, control = exact), mtcars,
                     list(family = "binomial", link = "probit", fits = mle)),
  poisson = diagnosed(glm(carb ~ hp + wt, poisson, mtcars, control = exact), mtcars, list(family = "poisson", fits = mle)),
  mixed = diagnosed(lmer(Reaction ~ Days + (Days | Subject), sleep), sleep, list(fits = list(reml = NULL))),
  psis = list(elpd = listed(smoothed$pointwise[, "elpd_loo"]), p = listed(smoothed$pointwise[, "p_loo"]),
              k = listed(pareto_k_values(smoothed))),
  loo_logistic = left_out("I(dist > 40) ~ speed", cars, "binomial", 5),
  loo_poisson = left_out("breaks ~ wool * tension", warpbreaks, "poisson", 1)
), "criticism")
