# What bothways.fit's result must agree with: R's predict, vcov, fitted and residuals.
library(MASS); library(nnet); library(splines); library(sandwich); library(lme4)
source("common.R")

air <- read_data("data/airquality.csv")
cars <- read_data("data/mtcars.csv")
esoph <- read_data("data/esoph.csv")
housing <- read_data("data/housing.csv")
exact <- glm.control(1e-14, 100)
SHOWN <- 1:12

by_row <- function(model, kinds = c("response", "pearson", "deviance")) c(
  list(fitted = listed(fitted(model)[SHOWN])),
  sapply(kinds, function(kind) listed(residuals(model, kind)[SHOWN]), simplify = FALSE))

of_glm <- function(model, new, covariance = vcov(model), df = Inf) {
  link <- predict(model, new, se.fit = TRUE)
  ends <- lapply(c(estimate = 0, lower = -1, upper = 1), function(side) listed(
    model$family$linkinv(link$fit + side * qt(0.975, df) * link$se.fit)))
  c(by_row(model), list(vcov = listed(covariance), mean = ends))
}

# Rows are dropped first, as the knots come from the fitted rows.
spline <- lm(Ozone ~ ns(Wind, 3) + factor(Month), subset(air, Day != 2 & !is.na(Ozone)))
new <- data.frame(Wind = c(5, 12.5), Month = c(9, 6))
ends <- function(interval) setNames(
  as.list(as.data.frame(predict(spline, new, interval = interval))), c("estimate", "lower", "upper"))
weighted <- lm(mpg ~ wt * hp, cars, weights = carb)
mixed <- lmer(Temp ~ Wind + (1 | Month), air)
classes <- multinom(Sat ~ Infl, housing, weights = Freq, reltol = 1e-14, trace = FALSE, Hess = TRUE)
series <- arima(air$Temp, c(1, 0, 0), xreg = air$Wind, method = "ML", optim.control = list(reltol = 1e-14))
gamma <- glm(mpg ~ wt, Gamma("log"), cars, control = exact)

freeze(list(
  spline = list(
    vcov = listed(vcov(spline)), mean = ends("confidence"), new = ends("prediction"),
    rows = listed(as.integer(names(residuals(spline))) - 1), residuals = listed(residuals(spline))),
  weighted = c(by_row(weighted), list(vcov = listed(vcovHC(weighted, "HC3")))),
  poisson = of_glm(
    glm(ncases ~ alcgp + offset(log(total)), poisson, esoph, control = exact),
    data.frame(alcgp = c("120+", "40-79"), total = c(10, 200))),
  binomial = of_glm(
    glm(cbind(ncases, ncontrols) ~ tobgp, binomial, esoph, control = exact), data.frame(tobgp = c("30+", "10-19"))),
  gamma = of_glm(gamma, data.frame(wt = c(2, 4)), df = 30),
  negbinomial = of_glm(glm.nb(hp ~ wt, cars, control = exact), data.frame(wt = c(2, 4))),
  mixed = c(by_row(mixed, "response"), list(
    vcov = listed(as.matrix(vcov(mixed))),
    mean = list(estimate = listed(predict(mixed, data.frame(Wind = 8, Month = c(7, 12)), allow.new.levels = TRUE))))),
  classes = list(fitted = listed(t(fitted(classes)[SHOWN, ])), vcov = listed(vcov(classes))),
  series = list(response = listed(residuals(series)[SHOWN]))
), "results")
