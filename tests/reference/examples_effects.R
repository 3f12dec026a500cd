# The average differences that examples/trial and cohort give beside their ratios, by marginaleffects.
suppressPackageStartupMessages({library(MASS); library(marginaleffects)})
source("common.R")

average <- function(model, column, term) {
  found <- avg_comparisons(model, variables = column, numderiv = "richardson")
  list(term = listed(term), estimate = listed(found$estimate),
       lower = listed(found$conf.low), upper = listed(found$conf.high))
}

trial <- example_data("trial/progabide")
seizures <- glm.nb(seizures ~ treatment + log(baseline) + age, trial, control = glm.control(1e-12, 100))
births <- example_data("cohort/births")
crude <- glm(low ~ smoke, binomial, births, control = glm.control(1e-14, 100))

freeze(list(
  "trial/primary" = average(seizures, "treatment", "effect(treatment: Progabide vs Placebo)"),
  "cohort/crude" = average(crude, "smoke", "effect(smoke: Yes vs No)"),
  "cohort/adjusted" = average(update(crude, . ~ smoke + age + lwt + race + ht), "smoke", "effect(smoke: Yes vs No)")
), "examples_effects")
