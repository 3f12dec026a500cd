# The effects that answer a question: on average, by level and at quartiles, and with corrected intervals.
suppressMessages({library(marginaleffects); library(sandwich)})
source("common.R")
exact <- list(epsilon = 1e-14)
cases <- list()
tidy <- function(parts, back = identity) {
  columns <- c(estimate = "estimate", lower = "conf.low", upper = "conf.high")
  lapply(columns, function(column) listed(back(unlist(lapply(parts, `[[`, column)))))
}
quartiles <- function(x) quantile(x, 1:3 / 4, type = 1, names = FALSE)
compared <- function(fit, column, by, ...) lapply(list(TRUE, by), function(by)
  do.call(avg_comparisons, list(fit, variables = column, by = by, numderiv = "richardson", ...)))

births <- example_data("cohort/births")
fit <- glm(low ~ smoke * race + smoke * lwt + ht, binomial, births, control = exact)
at_weights <- datagrid(model = fit, lwt = quartiles(births$lwt), grid_type = "counterfactual")
smoking <- function(type) c(
  compared(fit, "smoke", "race", type = type), compared(fit, "smoke", "lwt", newdata = at_weights, type = type)[2])
weight <- function(type) lapply(list(TRUE, "smoke"), function(by)
  do.call(avg_slopes, list(fit, variables = "lwt", by = by, type = type, eps = 1e-2, numderiv = "richardson")))
cases$logistic <- list(
  smoke = list(difference = tidy(smoking("response")), ratio = tidy(smoking("link"), exp)),
  lwt = list(difference = tidy(weight("response")), ratio = tidy(weight("link"), exp),
             standardised = tidy(weight("link")[1], function(slope) exp(slope * sd(births$lwt)))))

# Unbalanced, so that the average over rows is not that over cells.
breaks <- example_data("anova/warpbreaks")[-c(1:4, 30), ]
wool <- function(fit, ...) compared(fit, "wool", "tension", df = fit$df.residual, ...)
fit <- lm(breaks ~ wool * tension, breaks)
cases$factorial <- list(wool = list(
  difference = tidy(wool(fit)), corrected_difference = tidy(wool(fit, vcov = vcovHC(fit, "HC3"))),
  standardised = tidy(wool(fit)[1], function(difference) difference / sd(breaks$breaks))))
fit <- lm(log10(breaks) ~ wool * tension, breaks)
cases$logarithm <- list(wool = list(ratio = tidy(wool(fit), function(difference) 10^difference)))
fit <- glm(breaks ~ wool * tension, quasipoisson, breaks, control = exact)
cases$overdispersed <- list(wool = list(
  corrected_difference = tidy(wool(fit)), corrected_ratio = tidy(wool(fit, type = "link"), exp)))

claims <- transform(example_data("glm/insurance"), urban = factor(District == 4), young = factor(Age == "<25"))
fit <- glm(Claims ~ urban * young + Group + offset(log(Holders)), poisson, claims, control = exact)
one_holder <- transform(claims, exposure = Holders, Holders = 1)
cases$exposure <- list(urban = list(
  difference = tidy(compared(fit, "urban", "young", newdata = one_holder, wts = "exposure")),
  ratio = tidy(compared(fit, "urban", "young", type = "link"), exp)))

trees <- example_data("glm/trees")
fit <- lm(Volume ~ Girth + I(Girth^2) + log(Height), trees)
along <- datagrid(model = fit, Girth = quartiles(trees$Girth))
girth <- list(avg_slopes(fit, variables = "Girth", df = 27, numderiv = "richardson"),
              slopes(fit, along, variables = "Girth", df = 27, numderiv = "richardson"))
doubled <- avg_comparisons(fit, variables = list(Height = function(x) data.frame(x, 2 * x)), df = 27)
cases$quadratic <- list(Girth = list(difference = tidy(girth)), Height = list(doubling = tidy(list(doubled))))
freeze(cases, "effects")
