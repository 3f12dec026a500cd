# Cox and Weibull models, their predictions and their checks, by R's survival.
suppressMessages({library(survival); library(car)})
source("common.R")

lung <- example_data("survival/lung")
heart <- example_data("survival/heart")
by_term <- function(fit) {
  names <- sub("\\(Intercept\\)", "Intercept", names(coef(fit)))
  for (name in names(fit$xlevels)) for (level in fit$xlevels[[name]])
    names <- gsub(paste0(name, level), paste0(name, "[", level, "]"), names, fixed = TRUE)
  list(terms = listed(names), coefficients = wald(coef(fit), sqrt(diag(vcov(fit)))[seq_along(names)]))
}
cox <- function(data, formula, rows, times) {
  fit <- coxph(as.formula(formula), data, model = TRUE)
  zph <- cox.zph(fit)$table
  curves <- lapply(seq_len(nrow(rows)), function(row) summary(survfit(fit, rows[row, ]), times = times))
  ends <- function(part) listed(sapply(curves, `[[`, part))
  c(by_term(fit), list(
    data = attr(data, "path"), formula = formula, log_likelihood = fit$loglik[2],
    concordance = fit$concordance[["concordance"]], zph = listed(zph[, "chisq"]), zph_p = listed(zph[, "p"]),
    sequential = listed(anova(fit)$Chisq[-1]), rows = rows, times = listed(times),
    survival = list(estimate = ends("surv"), lower = ends("lower"), upper = ends("upper"))))
}
weibull <- function(formula, rows, time) {
  fit <- survreg(as.formula(formula), lung)
  x <- model.matrix(delete.response(terms(fit)), rows, xlev = fit$xlevels)
  logs <- drop(log(time) - x %*% coef(fit)) / fit$scale
  gradient <- cbind(-x / fit$scale, -logs)
  reach <- qnorm(0.975) * sqrt(rowSums(gradient %*% vcov(fit) * gradient))
  ratio <- c(0, -1 / fit$scale, 0, 0, coef(fit)[2] / fit$scale)
  ratio <- wald(-coef(fit)[2] / fit$scale, sqrt(drop(ratio %*% vcov(fit) %*% ratio)))
  c(by_term(fit), list(
    formula = formula, scale = fit$scale, log_likelihood = fit$loglik[2], concordance = concordance(fit)$concordance,
    tests = listed(Anova(fit)$`LR Chisq`), rows = rows, time = time, log_hazard_ratio = ratio,
    robust = listed(sqrt(diag(vcov(survreg(as.formula(formula), lung, cluster = age))))[1:4]),
    survival = lapply(list(estimate = 0, lower = reach, upper = -reach), function(r) listed(exp(-exp(logs + r))))))
}
people <- data.frame(sex = c("Male", "Female"), age = c(60, 70), ecog = c(1, 0))
patients <- data.frame(transplant = c("No", "Yes"), age = c(40, 50), year = 3, surgery = c("No", "Yes"))
curves <- survfit(Surv(time, status == "dead") ~ sex, lung)
steps <- summary(curves, times = seq(0, 1000, 200), extend = TRUE)
late <- survfit(Surv(start, stop, died) ~ transplant, heart)
eventless <- transform(lung, status = ifelse(ecog == 0, "censored", as.character(status)))
limit <- suppressWarnings(coxph(Surv(time, status == "dead") ~ age + I(ecog == 0), eventless, eps = 1e-11, iter.max = 50))

freeze(list(
  cox = list(
    ties = cox(lung, 'Surv(time, status == "dead") ~ sex + age + ecog', people, c(100, 365, 700)),
    interaction = cox(lung, 'Surv(time, status == "dead") ~ sex * age', people, c(100, 365)),
    strata = cox(lung, 'Surv(time, status == "dead") ~ age + ecog + strata(sex)', people, c(100, 365)),
    many_strata = cox(lung, 'Surv(time, status == "dead") ~ sex + ecog + strata(age)', people, 365),
    start_stop = cox(heart, "Surv(start, stop, died) ~ transplant + age + year + strata(surgery)", patients, c(200, 900))),
  offset = by_term(coxph(Surv(time, status == "dead") ~ sex + offset(ecog / 2), lung)),
  clustered = listed(sqrt(diag(vcov(coxph(Surv(start, stop, died) ~ transplant + age, heart, cluster = id))))),
  weibull = weibull('Surv(time, status == "dead") ~ sex + age + ecog', people, 365),
  kaplan_meier = list(
    medians = listed(t(summary(curves)$table[, c("median", "0.95LCL", "0.95UCL")])), at_risk = listed(steps$n.risk),
    survival = listed(curves$surv[curves$n.event > 0]), log_sd = listed(curves$std.err[curves$n.event > 0]),
    late_entry = listed(late$surv[late$n.event > 0]),
    follow_up = summary(survfit(Surv(time, status != "dead") ~ 1, lung))$table[["median"]]),
  monotone = list(estimate = coef(limit)[["age"]], sd = sqrt(vcov(limit)[1, 1]))), "survival")
