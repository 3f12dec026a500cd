# Clustered errors from plm, and their degrees of freedom from clubSandwich. Run it before errors.R, which reads its data.
source("common.R")
library(plm)
library(clubSandwich)

data("Grunfeld", package = "plm")
data("Fatalities", package = "AER")
grunfeld <- through_csv(Grunfeld, "grunfeld")
Fatalities$rate <- round(1e4 * Fatalities$fatal / Fatalities$pop, 5)
fatalities <- through_csv(Fatalities[c("state", "year", "rate", "fatal", "pop", "beertax", "unemp")], "fatalities")

degrees <- function(formula) {
  model <- lm(formula, grunfeld)
  covariance <- vcovCR(model, grunfeld$firm, "CR0")
  slopes <- c("value", "capital")
  list(each = listed(coef_test(model, covariance, coefs = slopes)$df_Satt),
       joint = Wald_test(model, constrain_zero(slopes), covariance, test = "HTZ")$df_denom)
}
within <- plm(inv ~ value + capital, grunfeld, index = c("firm", "year"))
by_plm <- function(type) listed(sqrt(diag(plm::vcovHC(within, type = type))))

freeze(list(
  pooled = degrees(inv ~ value + capital),
  with_effects = degrees(inv ~ value + capital + factor(firm) + factor(year)),
  plm = list(HC0 = by_plm("HC0"), HC1 = by_plm("HC1"), sss = by_plm("sss"))
), "conventions")
