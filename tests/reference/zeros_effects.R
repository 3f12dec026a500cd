# Zero-inflated and hurdle counts, by glmmTMB: their effects on the overall mean. Run zeros.R first.
suppressMessages({library(glmmTMB); library(marginaleffects)})
options(marginaleffects_safe = FALSE)
source("common.R")
catch <- read_data("data/catch.csv")
families <- list(
  zero_inflated_poisson = poisson, zero_inflated_negbinomial = nbinom2,
  hurdle_poisson = truncated_poisson, hurdle_negbinomial = truncated_nbinom2)
ends <- function(found) list(
  estimate = listed(found$estimate), lower = listed(found$conf.low), upper = listed(found$conf.high))
cases <- list()
for (name in names(families)) {
  fit <- glmmTMB(fish ~ depth + gear, catch, families[[name]], ziformula = ~ wind + gear)
  cases[[name]] <- list(
    gear = ends(avg_comparisons(fit, variables = "gear", type = "response")),
    gear_ratio = ends(avg_comparisons(fit, variables = "gear", type = "response", comparison = "lnratioavg", transform = exp)),
    depth = ends(avg_slopes(fit, variables = "depth", type = "response", eps = 1e-3)),
    wind = ends(avg_slopes(fit, variables = "wind", type = "response", eps = 1e-3)))
}
freeze(cases, "zeros_effects")
