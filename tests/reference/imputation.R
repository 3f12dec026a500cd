# Pooled estimates from mice's default methods, with many imputations.
library(mice)
source("common.R")

pooled <- function(name, frame, formula) {
  data <- through_csv(frame[all.vars(as.formula(formula))], name)
  imputed <- mice(data, m = 100, maxit = 10, seed = 1, printFlag = FALSE)
  fits <- lapply(complete(imputed, "all"), function(one) lm(as.formula(formula), one))
  table <- pool(as.mira(fits))$pooled
  list(data = attr(data, "path"), formula = formula, datasets = 100, terms = listed(as.character(table$term)),
       estimate = listed(table$estimate), sd = listed(sqrt(table$t)), between = listed(table$b))
}

freeze(list(
  nhanes = pooled("nhanes", nhanes2, "chl ~ age + bmi + hyp"),
  airquality = pooled("ozone", airquality, "Ozone ~ Solar.R + Wind + Temp"),
  boys = pooled("boys", boys, "hc ~ age + hgt + wgt")
), "imputation")
