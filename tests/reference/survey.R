# Design-based fits by the survey package. It also writes the data of examples/survey.
source("common.R")
suppressMessages({library(survey); library(AER)})
data(api); data(nhanes)

write.csv(with(nhanes, data.frame(
  stratum = SDMVSTRA, psu = SDMVPSU, weight = round(WTMEC2YR, 2),
  high_cholesterol = c("no", "yes")[HI_CHOL + 1], sex = c("male", "female")[RIAGENDR],
  age = c("0-19", "20-39", "40-59", "60+")[as.integer(agecat)],
  race = c("Hispanic", "white", "Black", "other")[race])), "../../examples/survey/nhanes.csv", row.names = FALSE, quote = FALSE)
columns <- c("stype", "dnum", "pw", "api00", "ell", "meals", "mobility", "enroll", "avg.ed", "awards")
write.csv(transform(apistrat[columns], pw = round(pw, 2), avg.ed = round(avg.ed, 2)), "../../examples/survey/schools.csv",
          row.names = FALSE, quote = FALSE)
people <- example_data("survey/nhanes")
schools <- example_data("survey/schools")
districts <- through_csv(apiclus2[columns], "districts")
# The design of the lung data is made up, and is the same in the tests.
lung <- transform(example_data("survival/lung"), w = 1 + seq_along(time) %% 7, s = seq_along(time) %% 4, c = seq_along(time) %% 9)

national <- svydesign(~psu, strata = ~stratum, weights = ~weight, nest = TRUE, data = people)
stratified <- svydesign(~1, strata = ~stype, weights = ~pw, data = schools)
clustered <- svydesign(~dnum, weights = ~pw, data = districts)
followed <- svydesign(~c, strata = ~s, weights = ~w, nest = TRUE, data = lung)
tight <- glm.control(1e-13, 100)

described <- function(fit, df, tested = c(), kept = TRUE) list(
  terms = listed(names(coef(fit))[kept]), coefficients = wald(coef(fit)[kept], sqrt(diag(vcov(fit)))[kept], df),
  tests = lapply(setNames(nm = tested), function(term) c(regTermTest(fit, term)$p)))
general <- function(formula, design, family = gaussian(), tested = c(), kept = TRUE) {
  fit <- do.call(svyglm, list(formula, design, family = family, control = tight))
  found <- described(fit, fit$df.residual, tested, kept)
  found$coefficients[c("lower", "upper")] <- list(listed(confint(fit)[kept, 1]), listed(confint(fit)[kept, 2]))
  found
}
cholesterol <- I(high_cholesterol == "yes") ~ sex + age + race
ordered <- svyolr(cut(api00, c(0, 550, 650, 750, 1000)) ~ ell + stype, stratified, control = list(reltol = 1e-15, ndeps = rep(1e-5, 6)))
cox <- svycoxph(Surv(time, status == "dead") ~ age + sex, followed)
weibull <- svysurvreg(Surv(time, status == "dead") ~ age + sex, followed)
# The errors of svyivreg in survey 4.1 are some 70 times too large here, so these come from each row's influence.
iv <- ivreg(api00 ~ meals + mobility | ell + mobility, data = schools, weights = pw)
projected <- model.matrix(iv, "projected")
influence <- (projected * residuals(iv)) %*% solve(crossprod(projected * sqrt(schools$pw)))
margins <- svypredmeans(svyglm(I(high_cholesterol == "yes") ~ age + race, subset(national, !is.na(high_cholesterol)),
                               family = quasibinomial(), control = tight), ~sex)
curve <- svykm(Surv(time, status == "dead") ~ 1, subset(followed, sex == "Female"))

# A statistic's design-based error, from its numerical derivative in each cluster's weight.
linearised <- function(statistic) {
  cluster <- interaction(lung$s, lung$c)
  slopes <- t(sapply(levels(cluster), function(one) {
    step <- 1e-5 * (cluster == one)
    (statistic(lung$w * (1 + step)) - statistic(lung$w * (1 - step))) / 2e-5
  }))
  stratum <- lung$s[match(levels(cluster), cluster)]
  listed(SE(svytotal(slopes, svydesign(~1, strata = ~stratum, weights = rep(1, 36), data = data.frame(stratum)))))
}
times <- c(180, 365, 730)
log_survival <- function(w) {
  lung$w <- w
  log(summary(survfit(Surv(time, status == "dead") ~ 1, lung, weights = w, subset = sex == "Female"), times)$surv)
}
cox_hazard <- function(w) {
  lung$w <- w
  fit <- coxph(Surv(time, status == "dead") ~ age + sex, lung, weights = w, model = TRUE, eps = 1e-11)
  -log(summary(survfit(fit, data.frame(age = 70, sex = "Male"), se.fit = FALSE), times)$surv)
}
by_award <- function(formula, statistic) listed(unlist(svyby(formula, ~awards, stratified, statistic, keep.var = FALSE)[-1]))

freeze(list(
  stratified = general(api00 ~ ell + meals + stype, stratified, tested = "stype"),
  weights_alone = general(api00 ~ ell, svydesign(~1, weights = ~pw, data = schools)),
  no_weights = general(api00 ~ ell, svydesign(~dnum, weights = ~one, data = transform(districts, one = 1))),
  incomplete = general(api00 ~ ell + enroll, clustered),
  domain = general(api00 ~ ell, subset(clustered, stype == "H")),
  domain_of_rows = general(api00 ~ ell, subset(stratified, awards == "No")),
  emptied_clusters = general(I(high_cholesterol == "yes") ~ sex, subset(national, race == "Black" & age == "60+"), quasibinomial()),
  logistic = general(cholesterol, national, quasibinomial(), c("age", "race")),
  probit = general(cholesterol, national, quasibinomial("probit")),
  poisson = general(enroll ~ ell + stype, clustered, quasipoisson(), "stype"),
  gamma = general(enroll ~ ell + stype, stratified, Gamma("log")),
  absorbed = general(api00 ~ ell + meals + stype, clustered, kept = 2:3),
  absorbed_logistic = general(cholesterol, national, quasibinomial(), kept = 2),
  instrumented = list(terms = names(coef(iv)), coefficients = wald(coef(iv), SE(svytotal(influence, stratified)), degf(stratified) - 2),
                      tests = list()),
  ordinal = described(ordered, ordered$df.residual, "stype", 1:3),
  cox = described(cox, cox$degf.resid),
  weibull = described(weibull, weibull$degf.resid, kept = 1:3),
  margins = list(difference = coef(margins)[["male"]] - coef(margins)[["female"]]),
  described = list(means = by_award(~ell, svymean), variances = by_award(~ell, svyvar),
                   shares = listed(coef(svymean(~stype, stratified))),
                   design_effect = c(deff(svymean(~api00, clustered, deff = "replace")))),
  curve = list(survival = listed(curve$surv[findInterval(times, curve$time)]), log_sd = linearised(log_survival)),
  cox_hazard = list(estimate = listed(cox_hazard(lung$w)), sd = linearised(cox_hazard), df = cox$degf.resid)
), "survey")
