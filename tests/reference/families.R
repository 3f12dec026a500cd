# Student t and beta regression, and families whose second parameter has a formula of its own.
suppressMessages({library(glmmTMB); library(betareg); library(sandwich); library(lmtest); library(marginaleffects)})
source("common.R")
air <- na.omit(read_data("data/airquality.csv")[c("Ozone", "Temp", "Wind")])
motors <- read_data("data/mtcars.csv")
tight <- glmmTMBControl(optimizer = optim, optArgs = list(method = "BFGS"), optCtrl = list(reltol = 1e-15, maxit = 5000))
logged <- function(estimate, sd) list(estimate = listed(exp(estimate)), lower = listed(exp(estimate - qnorm(0.975) * sd)))
# By automatic differentiation: the errors that glmmTMB prints come from differences, and are off in the fourth digit.
exact_sd <- function(fit) sqrt(diag(solve(fit$obj$he(fit$fit$par))))
gain <- function(smaller, larger) 2 * as.numeric(logLik(larger) - logLik(smaller))

student <- function(formula) glmmTMB(formula, air, t_family(), control = tight)
full <- student(Ozone ~ Temp + Wind)
estimate <- full$fit$par
sd <- exact_sd(full)
cases <- list(student = list(
  coefficient = wald(estimate[1:3], sd[1:3]), auxiliary = logged(estimate[4:5], sd[4:5]),
  statistics = list(log_likelihood = as.numeric(logLik(full)), aic = AIC(full)),
  type_2 = listed(c(gain(student(Ozone ~ Wind), full), gain(student(Ozone ~ Temp), full)))))

motors$share <- motors$mpg / 40
beta <- function(formula) betareg(formula, motors, link.phi = "log", hessian = TRUE, reltol = 1e-15)
full <- beta(share ~ wt + qsec)
estimate <- coef(full)
sd <- sqrt(diag(vcov(full)))
slopes <- avg_slopes(full, eps = 1e-3, numderiv = list("fdcenter", eps = 1e-4))
slopes <- slopes[match(c("wt", "qsec"), slopes$term), ]
# sandwich scales by G / (G - 1) alone outside lm, so the other factor of HC1 is put in here.
clustered <- vcovCL(full, cluster = motors$carb, type = "HC0") * (32 - 1) / (32 - 3)
cases$beta <- list(
  coefficient = wald(estimate[1:3], sd[1:3]), auxiliary = logged(estimate[4], sd[4]),
  statistics = list(log_likelihood = as.numeric(logLik(full)), aic = AIC(full)),
  type_2 = listed(c(gain(beta(share ~ qsec), full), gain(beta(share ~ wt), full))),
  effects = list(estimate = listed(slopes$estimate), sd = listed(slopes$std.error)),
  clustered = listed(sqrt(diag(clustered))[1:3]))

for (family in c("gaussian", "nbinom2", "Gamma")) {
  link <- if (family == "gaussian") "identity" else "log"
  fit <- glmmTMB(Ozone ~ Temp, air, get(family)(link = link), dispformula = ~ I(Wind - 10), control = tight)
  cases[[paste("submodel", family)]] <- list(
    estimate = listed(fit$fit$par), sd = listed(exact_sd(fit)))
}
freeze(cases, "families")
