# Repeated measures: mmrm for a free covariance; gls and arima for autoregressive errors with gaps.
suppressMessages({library(mmrm); library(nlme)})
source("common.R")

# Sixty units at six visits, with drop-out and missed visits.
set.seed(14)
panel <- expand.grid(week = 1:6, id = 1:60)
panel$arm <- c("control", "high", "low")[panel$id %% 3 + 1]
panel$x <- round(rnorm(360), 2)
errors <- as.vector(replicate(60, arima.sim(list(ar = c(0.5, 0.25)), 6)))
panel$y <- round(10 + 0.3 * panel$week * (panel$arm == "high") + panel$x + errors * (0.8 + 0.1 * panel$week), 3)
panel$y[runif(360) < 0.08] <- NA
panel <- through_csv(panel[panel$week <= sample(c(2:5, 6, 6, 6, 6), 60, TRUE)[panel$id] & runif(360) > 0.08, ], "panel")
blues <- example_data("repeated/beat_the_blues")

printed <- function(names) {
  names <- gsub("(arm|treatment|drug|length|week|month)([^:]+)", "\\1[\\2]", names)
  listed(sub("(Intercept)", "Intercept", names, fixed = TRUE))
}

free <- function(data, formula, time, unit, interaction, means) {
  data[[time]] <- factor(data[[time]])
  data[[unit]] <- factor(data[[unit]])
  whole <- as.formula(sprintf("%s + us(%s | %s)", formula, time, unit))
  model <- mmrm(whole, data, optimizer = "BFGS", optimizer_control = list(reltol = 1e-15, maxit = 1000))
  table <- summary(model)$coefficients
  covariance <- VarCorr(model)
  size <- nrow(table)
  joint <- df_md(model, diag(size)[grep(":", rownames(table)), , drop = FALSE])
  last <- as.numeric(grepl(means, rownames(table)))
  contrast <- df_1d(model, last)
  # Wald limits for log sds and Fisher's z, from mmrm's exact Hessian. nlme's are the same but for its rough one.
  count <- nrow(covariance)
  transformed <- function(theta) {
    upper <- diag(count)
    upper[upper.tri(upper)] <- theta[-(1:count)]
    own <- tcrossprod(exp(theta[1:count]) * t(upper))
    c(log(diag(own)) / 2, atanh(cov2cor(own)[lower.tri(own)]))
  }
  theta <- component(model, "theta_est")
  slopes <- apply(1e-5 * diag(length(theta)), 2, function(h) (transformed(theta + h) - transformed(theta - h)) / 2e-5)
  half <- qnorm(0.975) * sqrt(diag(slopes %*% component(model, "theta_vcov") %*% t(slopes)))
  back <- function(values) listed(c(exp(values[1:count]), tanh(values[-(1:count)])))
  list(
    data = attr(data, "path"), formula = formula, time = time, unit = unit, times = listed(levels(data[[time]])),
    terms = printed(rownames(table)), coefficients = wald(table[, 1], table[, 2], table[, 3]),
    sds = listed(sqrt(diag(covariance))), correlations = listed(cov2cor(covariance)[lower.tri(covariance)]),
    limits = list(lower = back(transformed(theta) - half), upper = back(transformed(theta) + half)),
    reml_criterion = deviance(model),
    interaction = interaction, joint = joint, summed = printed(rownames(table)[last == 1]),
    contrast = wald(contrast$est, contrast$se, contrast$df))
}

within_units <- function(order, method) {
  model <- gls(y ~ arm + x, panel, corARMA(form = ~ week | id, p = order), method = method, na.action = na.omit,
               control = glsControl(tolerance = 1e-10, msTol = 1e-12))
  weights <- coef(model$modelStruct$corStruct, unconstrained = FALSE)
  correlations <- ARMAacf(weights, lag.max = order)[-1]
  list(order = order, terms = printed(names(coef(model))), weights = listed(weights),
       coefficients = wald(coef(model), sqrt(diag(vcov(model))), model$dims$N - model$dims$p),
       sigma = model$sigma * sqrt(1 - sum(weights * correlations)), log_likelihood = as.numeric(logLik(model)))
}

with_gaps <- function(order) {
  huron <- example_data("time_series/lake_huron")
  absent <- c(2, 10, 11, 12, 30, 32, 34, 50:61, 95, 97)
  huron$level[absent] <- NA
  model <- arima(huron$level, c(order, 0, 0), xreg = huron$year - 1920, method = "ML", SSinit = "Rossignol2011",
                 optim.control = list(reltol = 1e-14))
  ahead <- predict(model, 4, newxreg = 53:56)
  list(order = order, absent = listed(absent), estimates = wald(coef(model), sqrt(diag(vcov(model)))),
       sigma = sqrt(model$sigma2), log_likelihood = model$loglik, forecast = listed(ahead$pred), sd = listed(ahead$se))
}

freeze(list(
  blues = free(blues, "bdi ~ treatment * month + baseline + drug + length", "month", "patient", "treatment:month",
               "^treatment[^:]*(:month8)?$"),
  panel = free(panel, "y ~ arm * week + x", "week", "id", "arm:week", "^armhigh(:week6)?$"),
  ml1 = within_units(1, "ML"), ml2 = within_units(2, "ML"),
  reml1 = within_units(1, "REML"), reml2 = within_units(2, "REML"),
  gaps1 = with_gaps(1), gaps3 = with_gaps(3)
), "repeated")
