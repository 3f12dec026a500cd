# Absorbed fixed effects, by fixest.
library(fixest)
source("common.R")
setFixest_notes(FALSE)

case <- function(file, formula, family = "gaussian", link = NULL, weights = NULL) {
  data <- read_data(sprintf("data/%s.csv", file))
  given <- list(as.formula(formula), data, weights = if (!is.null(weights)) data[[weights]], fixef.tol = 1e-10)
  distribution <- if (is.null(link)) family else get(family)(link)
  fit <- if (family == "gaussian") do.call(feols, given) else
    do.call(feglm, c(given, list(family = distribution, glm.tol = 1e-12, glm.iter = 200)))
  statistics <- list(n = nobs(fit), df_residual = nobs(fit) - fit$nparams)
  if (family == "gaussian") statistics <- c(statistics, list(
    r_squared = r2(fit, "r2")[[1]], adjusted_r_squared = r2(fit, "ar2")[[1]], within_r_squared = r2(fit, "wr2")[[1]]))
  else statistics$deviance <- deviance(fit)
  # With weights, feols gives the log-likelihood of equal variances.
  has_likelihood <- if (family == "gaussian") is.null(weights) else all(fit$y %% 1 == 0)
  if (has_likelihood) statistics$log_likelihood <- as.numeric(logLik(fit))
  if (has_likelihood && family != "gaussian") statistics$pseudo_r_squared <- r2(fit, "pr2")[[1]]
  keys <- list(family = family)
  keys$link <- link
  if (!is.null(weights)) keys$weights <- list(column = weights, kind = "precision")
  list(
    data = attr(data, "path"), formula = formula, keys = keys, levels = listed(fit$fixef_sizes), statistics = statistics,
    terms = listed(sub("^(married|union)yes$", "\\1[yes]", names(coef(fit)))), estimate = listed(coef(fit)),
    clustered = listed(se(fit, vcov = "cluster")), hc1 = listed(se(fit, vcov = "hetero")),
    classical = listed(se(fit, vcov = "iid", ssc = ssc(K.adj = family == "gaussian"))))
}

demand <- "log(emp) ~ log(wage) + log(capital)"
freeze(list(
  one_way = case("employment", paste(demand, "| firm")),
  two_way = case("employment", paste(demand, "| firm + year")),
  weighted = case("employment", paste(demand, "| firm + year"), weights = "capital"),
  combined = case("employment", paste(demand, "| sector^year + firm")),
  offset = case("employment", "log(emp) ~ log(wage) + offset(log(output)) | firm + year"),
  absorbed_term = case("males", "wage ~ school + union + married + log1p(exper) | nr + year"),
  gravity = case("trade", "Euros ~ log(dist_km) | Origin^Year + Destination^Year", "poisson"),
  fractional = case("trade", "I(Euros/1e6) ~ log(dist_km) | Origin + Destination + Year", "poisson", weights = "dist_km"),
  counts = case("employment", "floor(emp) ~ log(wage) + offset(log(capital)) | firm + year", "poisson"),
  logit = case("males", "I(union == 'yes') ~ wage + married | nr + year", "binomial"),
  probit = case("males", "I(union == 'yes') ~ wage + married | nr + year", "binomial", "probit"),
  cloglog = case("males", "I(union == 'yes') ~ wage + married | nr", "binomial", "cloglog")
), "absorbed")
