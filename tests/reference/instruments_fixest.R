# Two-stage least squares with absorbed effects, by fixest.
library(fixest)
data <- read.csv("../../examples/instruments/cigarettes.csv")
case <- function(effects, vcov, ...) {
  formula <- paste("log(packs) ~ log(income) |", effects, "| log(price) ~ sales_tax + cigarette_tax")
  fit <- feols(as.formula(formula), data, vcov = vcov, ...)
  test <- function(beta) {
    data$left <- log(data$packs) - beta * log(data$price)
    own <- feols(as.formula(paste("left ~ log(income) + sales_tax + cigarette_tax |", effects)), data, vcov = vcov, ...)
    wald(own, "tax", print = FALSE)$stat - qf(0.95, 2, degrees_freedom(own, "t"))
  }
  slope <- coef(fit)[[1]]
  table <- cbind(coeftable(fit)[, 1:2], confint(fit))
  rownames(table) <- sub("^fit_", "", rownames(table))
  list(formula = formula, rows = apply(table, 1, unname, simplify = FALSE),
       f = fitstat(fit, "ivwald")[[1]]$stat, sargan = fitstat(fit, "sargan")$sargan$stat,
       wu_hausman = fitstat(fit, "wh")$wh$stat,
       set = c(uniroot(test, slope - c(5, 0), tol = 1e-10)$root, uniroot(test, slope + c(0, 5), tol = 1e-10)$root))
}
cases <- list(cluster = case("state + year", ~state), classical = case("state + year", "iid"),
              hc1 = case("state", "hetero"), weighted = case("state + year", ~state, weights = ~population))
jsonlite::write_json(list(fixest = format(packageVersion("fixest")), cases = cases), "instruments_fixest.json",
                     auto_unbox = TRUE, digits = 12)
