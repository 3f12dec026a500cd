# Rscript peers.R PEER FILE FAMILY FORMULA SD [DRAWS] -> JSON: seconds, the least bulk ESS, the coefficients' means and sds.
arguments <- commandArgs(TRUE)
peer <- sub(" .*", "", arguments[1]); data <- read.csv(arguments[2]); family <- arguments[3]
formula <- as.formula(arguments[4]); sd <- as.numeric(arguments[5])
suppressMessages(library(peer, character.only = TRUE))
set.seed(1)

# Runs are long enough that set-up and warm-up are a small share, and short enough to finish.
length <- max(min(round(2e7 / nrow(data)), 5e5), 2000)
mcmcpack <- function() switch(family,
  gaussian = MCMCregress(formula, data, burnin = 100, mcmc = length, B0 = sd^-2, c0 = 1, d0 = 1),
  binomial = MCMClogit(formula, data, mcmc = length, B0 = sd^-2),
  poisson = MCMCpoisson(formula, data, mcmc = length, B0 = sd^-2),
  multinomial = MCMCmnl(factor(y) ~ ., "0", data, burnin = 100, mcmc = 3000, B0 = sd^-2, mcmc.method = "IndMH"))
bayesm <- function() {
  x <- model.matrix(formula, data)
  fit <- runiregGibbs(list(y = data$y, X = x), list(A = diag(sd^-2, ncol(x)), nu = 1, ssq = 1), list(R = length, nprint = 0))
  cbind(unclass(fit$betadraw), c(fit$sigmasqdraw))
}
# On standardised columns, with the scales of docs/priors.md. Sigma keeps rstanarm's own weak prior.
horseshoe <- function(settings) {
  x <- as.matrix(data[names(data) != "y"]); y <- data$y; n <- nrow(x); k <- ncol(x)
  sizes <- apply(x, 2, stats::sd) * sqrt(1 - 1 / n); expected <- min(k / 2, 5); binary <- family == "binomial"
  slab <- 2.5 * if (binary) 1 else stats::sd(y)
  global <- expected / (k - expected) / sqrt(n * if (binary) mean(y) * (1 - mean(y)) else 1)
  settings$prior <- hs(global_scale = global, slab_df = 4, slab_scale = slab)
  settings$prior_intercept <- normal(if (binary) qlogis(mean(y)) else mean(y), slab)
  standard <- data.frame(y, sweep(x, 2, sizes, "/"))
  draws <- as.matrix(do.call(stan_glm, c(list(y ~ ., get(family)(), standard, mean_PPD = FALSE), settings)))
  draws[, 1 + 1:k] <- sweep(draws[, 1 + 1:k], 2, sizes, "/")
  draws
}
# A column of ones stands in for the intercept, whose prior rstanarm would otherwise centre.
rstanarm <- function() {
  draws <- if (nrow(data) > 1e4) 500 else 4000
  if (!is.na(arguments[6])) draws <- as.numeric(arguments[6])
  warmup <- 500
  settings <- list(prior = normal(0, sd), chains = 1, warmup = warmup, iter = warmup + draws, refresh = 0)
  if (family == "ordinal") {  # stan_polr takes no normal prior; with so many rows that makes no difference
    settings$prior <- R2(0.5, "mean")
    settings$iter <- warmup + 500  # it is slow
    return(as.matrix(do.call(stan_polr, c(list(formula, transform(data, y = factor(y))), settings))))
  }
  if (endsWith(arguments[1], "horseshoe")) return(horseshoe(settings))
  if (grepl("|", arguments[4], fixed = TRUE)) {
    fit <- do.call(stan_glmer, c(list(formula, data, get(family)(), prior_intercept = normal(0, sd)), settings))
    return(as.matrix(fit)[, !startsWith(colnames(as.matrix(fit)), "b[")])
  }
  x <- model.matrix(formula, data)
  colnames(x) <- paste0("x", seq_len(ncol(x)))
  fit <- do.call(stan_glm.fit, c(list(x, data$y, family = get(family)(), prior_intercept = NULL, mean_PPD = FALSE), settings))
  as.matrix(fit)[, seq_len(ncol(x))]
}

invisible(capture.output(seconds <- system.time(draws <- as.matrix(get(tolower(peer))()))[["elapsed"]]))
if (family == "multinomial") draws <- draws[, order(sub(".*\\.", "", colnames(draws)))]
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = NA, list(
  seconds = seconds, ess = max(min(apply(draws, 2, posterior::ess_bulk)), 1, na.rm = TRUE),
  mean = unname(colMeans(draws)), sd = unname(apply(draws, 2, stats::sd)))))
