# Cell means on the response's scale, and a mixed model's simple effects. effects.R has the same models' other effects.
suppressMessages({library(emmeans); library(lmerTest)})
source("common.R")
exact <- list(epsilon = 1e-14)
tidy <- function(grid) {
  found <- as.data.frame(confint(grid))
  setNames(lapply(found[ncol(found) - c(4, 1, 0)], listed), c("estimate", "lower", "upper"))
}
cells <- function(fit, factors, ...) list(means = tidy(emmeans(fit, factors, type = "response", ...)))
cases <- list()

fit <- glm(low ~ smoke * race + smoke * lwt + ht, binomial, example_data("cohort/births"), control = exact)
cases$logistic <- list(smoke = cells(fit, ~ race * smoke))

breaks <- example_data("anova/warpbreaks")[-c(1:4, 30), ]
cases$factorial <- list(wool = cells(lm(breaks ~ wool * tension, breaks), ~ tension * wool))
cases$logarithm <- list(wool = cells(lm(log10(breaks) ~ wool * tension, breaks), ~ tension * wool))

claims <- transform(example_data("glm/insurance"), urban = factor(District == 4), young = factor(Age == "<25"))
fit <- glm(Claims ~ urban * young + Group + offset(log(Holders)), poisson, claims, control = exact)
cases$exposure <- list(urban = cells(fit, ~ young * urban, offset = 0))

oats <- transform(example_data("factorial/oats"), nitrogen = factor(nitrogen))
tight <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-12))
fit <- lmer(yield ~ variety * nitrogen + (1 | block / variety), oats, control = tight)
grid <- emmeans(fit, ~ nitrogen * variety, lmer.df = "satterthwaite")
against_first <- function(grid, ...) tidy(contrast(grid, "trt.vs.ctrl", adjust = "none", ...))
both <- Map(function(a, b) listed(c(a, b)), against_first(emmeans(grid, ~ variety)), against_first(grid, by = "nitrogen"))
cases$mixed <- list(variety = list(difference = both, means = tidy(grid)))
freeze(cases, "means")
