# The headline numbers of examples/trial, cohort and factorial, by emmeans, car and lmerTest.
suppressPackageStartupMessages({library(MASS); library(emmeans); library(car); library(lmerTest)})
source("common.R")

# An emmeans grid's estimates and unadjusted intervals, under bothways's terms.
ends <- function(grid, terms) {
  table <- as.data.frame(confint(grid, adjust = "none"))
  last <- ncol(table)
  list(term = listed(terms(table)), estimate = listed(table[[match("SE", names(table)) - 1]]),
       lower = listed(table[[last - 1]]), upper = listed(table[[last]]))
}
tests <- function(table) list(term = listed(rownames(table)), p_value = listed(table[[ncol(table)]]))
ratio <- function(model, column, term)
  ends(contrast(emmeans(model, column, type = "response"), "trt.vs.ctrl"), function(table) term)

trial <- example_data("trial/progabide")
seizures <- function(rows) {
  model <- glm.nb(seizures ~ treatment + log(baseline) + age, rows, control = glm.control(1e-12, 100))
  grid <- emmeans(model, "treatment", type = "response", data = rows)
  list(estimates = list(ends(contrast(grid, "trt.vs.ctrl"), function(table) "rate_ratio(treatment[Progabide])")))
}

births <- example_data("cohort/births")
crude <- glm(low ~ smoke, binomial, births, control = glm.control(1e-14, 100))
adjusted <- update(crude, . ~ smoke + age + lwt + race + ht)
race <- linearHypothesis(adjusted, grep("race", names(coef(adjusted)), value = TRUE))

teeth <- transform(example_data("factorial/teeth"), dose = factor(dose))
growth <- lm(length ~ supplement * dose, teeth)
cells <- emmeans(growth, ~ supplement | dose)
juice <- "effect(supplement: Orange juice vs Ascorbic acid"

oats <- transform(example_data("factorial/oats"), nitrogen = factor(nitrogen))
plots <- lmer(yield ~ nitrogen * variety + (1 | block / variety), oats,
              control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-12)))
emm_options(lmer.df = "satterthwaite", msg.interaction = FALSE)

freeze(list(
  "trial/primary" = seizures(trial),
  "trial/sensitivity" = seizures(subset(trial, patient != 49)),
  "cohort/crude" = list(estimates = list(ratio(crude, "smoke", "odds_ratio(smoke[Yes])"))),
  "cohort/adjusted" = list(
    estimates = list(ratio(adjusted, "smoke", "odds_ratio(smoke[Yes])")), tests = tests(Anova(adjusted)),
    statistics = list("p_value(race)" = race[2, "Pr(>Chisq)"])),
  "factorial/teeth" = list(tests = tests(head(Anova(growth), -1)), estimates = list(
    ends(contrast(emmeans(growth, "supplement"), "trt.vs.ctrl"), function(table) paste0(juice, ")")),
    ends(contrast(cells, "trt.vs.ctrl"), function(table) sprintf("%s | dose = %s)", juice, table$dose)),
    ends(cells, function(table) sprintf("cell_mean(supplement[%s], dose[%s])", table$supplement, table$dose)))),
  "factorial/oats" = list(tests = tests(anova(plots, type = 2)), estimates = list(
    ends(contrast(emmeans(plots, "nitrogen"), "trt.vs.ctrl"),
         function(table) sprintf("effect(nitrogen: %s vs 0)", levels(oats$nitrogen)[-1])),
    ends(emmeans(plots, ~ nitrogen * variety),
         function(table) sprintf("cell_mean(nitrogen[%s], variety[%s])", table$nitrogen, table$variety))))
), "examples")
