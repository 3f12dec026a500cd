# Posteriors from rstanarm, under priors that both programs can state. Takes a few minutes.
source("common.R")
suppressMessages({library(rstanarm); library(posterior)})
set.seed(1)
cars <- read_data("../../data/cars.csv")
mtcars <- read_data("data/mtcars.csv")
warpbreaks <- example_data("anova/warpbreaks")
# One event in a level of ten rows.
rare <- data.frame(group = rep(c("common", "rare"), c(300, 10)), x = round(rnorm(310), 2))
rare$y <- c(rbinom(300, 1, plogis(rare$x[1:300] / 2)), 1, rep(0, 9))
rare <- through_csv(rare, "rare_level")

summarised <- function(draws) {
  each <- function(f, ...) listed(apply(draws, 3, f, ...))
  list(estimate = each(mean), sd = each(sd), lower = each(quantile, 0.025), upper = each(quantile, 0.975),
       mcse = each(mcse_mean), mcse_sd = each(mcse_sd),
       mcse_lower = each(mcse_quantile, probs = 0.025), mcse_upper = each(mcse_quantile, probs = 0.975))
}

# rstanarm centres the predictors under its intercept, so the intercept goes in as an ordinary column.
posterior_of <- function(formula, data, family, sd) {
  frame <- model.frame(as.formula(formula), data)
  columns <- data.frame(y = as.numeric(model.response(frame)), x = I(unname(model.matrix(terms(frame), frame))))
  fit <- stan_glm.fit(unclass(columns$x) |> `colnames<-`(paste0("x", seq_len(ncol(columns$x)))), columns$y,
                      family = get(family)(), prior = normal(0, sd), prior_intercept = NULL,
                      chains = 4, iter = 13500, warmup = 1000, adapt_delta = 0.99, refresh = 0, seed = 1)
  list(data = attr(data, "path"), formula = formula,
       keys = list(family = family, fits = list(bayes = list(prior = list(mean = 0, sd = sd)))),
       estimates = summarised(as.array(fit)[, , seq_len(ncol(columns$x)), drop = FALSE]))
}

# Autocorrelated, skewed chains, and what the posterior package makes of them.
chains <- round(exp(replicate(4, as.numeric(arima.sim(list(ar = 0.6), 200))) / 2 + rep(1:4 / 20, each = 200)), 4)

freeze(list(
  rare_level = posterior_of("y ~ group + x", rare, "binomial", 10),
  separated = posterior_of("am ~ wt + qsec", mtcars, "binomial", 5),
  logistic = posterior_of("I(dist > 40) ~ speed", cars, "binomial", 5),
  poisson = posterior_of("breaks ~ wool * tension", warpbreaks, "poisson", 1),
  diagnostics = c(list(draws = t(chains), rhat = rhat(chains), ess_bulk = ess_bulk(chains), ess_tail = ess_tail(chains)),
                  summarised(array(chains, c(200, 4, 1))))
), "posteriors")
