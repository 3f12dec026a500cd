# Pooled estimates from mice's default methods, with many imputations.
library(mice)
source("common.R")

# Under perfect prediction the answer rests on the prior. mice adds pseudo-rows; this has the prior of docs/missing.md.
mice.impute.shrunk <- function(y, ry, x, wy = !ry, ...) {
  indicator <- apply(x, 2, function(column) all(column %in% 0:1))
  x[, !indicator] <- scale(x[, !indicator])
  prior <- diag(1 / 10^2, ncol(x) + 1)
  prior[-1, -1] <- (cov.wt(x, method = "ML")$cov + diag(as.numeric(indicator))) / 2.5^2
  x <- cbind(1, x)
  mode <- numeric(ncol(x))
  for (step in 1:25) {
    p <- plogis(drop(x[ry, ] %*% mode))
    information <- crossprod(x[ry, ] * sqrt(p * (1 - p))) + prior
    mode <- mode + solve(information, crossprod(x[ry, ], (y[ry] == levels(y)[2]) - p) - prior %*% mode)
  }
  drawn <- mode + backsolve(chol(information), rnorm(ncol(x)))
  factor(levels(y)[1 + rbinom(sum(wy), 1, plogis(x[wy, ] %*% drawn))], levels(y))
}

pooled <- function(name, frame, formula, binary = "logreg") {
  data <- through_csv(frame[all.vars(as.formula(formula))], name)
  imputed <- mice(data, m = 100, maxit = 10, seed = 1, printFlag = FALSE,
                  defaultMethod = c("pmm", binary, "polyreg", "polr"))
  fits <- lapply(complete(imputed, "all"), function(one) lm(as.formula(formula), one))
  table <- pool(as.mira(fits))$pooled
  list(data = attr(data, "path"), formula = formula, datasets = 100, terms = listed(as.character(table$term)),
       estimate = listed(table$estimate), sd = listed(sqrt(table$t)), between = listed(table$b))
}

freeze(list(
  nhanes = pooled("nhanes", nhanes2, "chl ~ age + bmi + hyp", binary = "shrunk"),
  airquality = pooled("ozone", airquality, "Ozone ~ Solar.R + Wind + Temp"),
  boys = pooled("boys", boys, "hc ~ age + hgt + wgt")
), "imputation")
