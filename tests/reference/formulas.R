# The columns and coefficients that R gives to chosen and to random formulas.
source("common.R")
library(splines)
set.seed(1)
n <- 150
data <- through_csv(data.frame(
  y = round(rnorm(n), 3), x = round(runif(n, 1, 9), 2), z = round(rnorm(n, 5), 2), a = sample(c("p", "q", "r"), n, TRUE),
  b = sample(c("no", "Yes"), n, TRUE), k = sample(c(2, 10, 30), n, TRUE), t = runif(n) < 0.5), "mixed_types")

chosen <- c(
  "1", ".", ". - x", ".^2 - a:b", "x - 1", "-1 + a", "0 + a:b", "a:b", "x:a", "a/x", "a/b/x", "(a + b)/x", "x %in% a",
  "(x + z + a)^2", "(x + z + a + b)^3", "a * b - a", "x + x", "z:x + x", "0 + x + a + b", "0 + t", "x + 0 + 1", "x - 0",
  "I(x^2) + I(-x^3) + I(2^-z)", "I(x^30)", "I(x - mean(x)):I(z/sd(z))", "log(x, 2) + log10(z) + log1p(x) + exp(z) + abs(z - 5)",
  "scale(x, scale = FALSE) * z", "scale(x, center = FALSE)", "poly(x, 2) * a", "poly(x, degree = 3, raw = TRUE)",
  "bs(x)", "bs(x, knots = c(3, 5), degree = 1)", "bs(x, 6):b", "cut(x, 4)", "cut(x, c(1, 2.5, 9), include.lowest = TRUE, right = FALSE)",
  "factor(k) + k:x", "factor(k, levels = c(30, 2, 10))", "I(x > 4 & !t | a == \"p\")", "I(a %in% c(\"p\", \"r\"))", "I(k%%4)",
  "I((x > 5) * (x - 5))", "x + offset(z) + offset(2 * k)", "x + z + I(x + z) + a", "x * z * I(2 * x)")

random <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(sample(c("x", "z", "a", "b", "t", "factor(k)"), 1))
  sprintf("(%s %s %s)", random(depth - 1), sample(c("+", "+", "*", ":", "/"), 1), random(depth - 1))
}
drawn <- replicate(150, paste0(sample(c("", "", "0 + "), 1), random(2), sample(c("", " + x:a", " + b - a"), 1)))

everyday <- c(
  'relevel(factor(a), ref = "r")', 'relevel(factor(a), 2) * x', "ns(x, 3)", "ns(x)", "ns(x, df = 5):b", "splines::bs(x, df = 4)",
  "ns(x, knots = c(4, 5), Boundary.knots = c(2, 8))", "as.numeric(k) + as.numeric(t) + as.integer(x)", "ifelse(x > 5, 1, 0)",
  "ifelse(x > 5, log(x - 5), z)", 'ifelse(x > 5, "high", ifelse(t, "Low", "mid"))', "ifelse(t, x > 5, FALSE)", "interaction(a, b)",
  'interaction(k, t, sep = "_")', 'factor(k, labels = c("n", "l", "h"))', 'factor(k, c(30, 10, 2), c("u", "v", "u"))',
  "ordered(k)", "ordered(k) * x + ordered(a):b", "0 + ordered(k) + ordered(a)", "factor(a, ordered = T)", "ordered(floor(x))",
  'ordered(a, c("r", "p", "q"))', "C(factor(a), contr.sum) * x", "C(factor(k), helmert) * C(factor(b), sum)",
  "poly(x, 2, raw = T)", "scale(x, T, F)", "sin(2 * pi * x/12)", "pmax(x - 5, 0) + pmin(x, z, 6)", "I(x > median(x))",
  "I((x - min(x))/max(x))", "I(k %in% 5:10)", "I(k %in% c(1:2, 30))",
  "cut(x, quantile(x, c(0, 0.3, 1)), include.lowest = TRUE)", "I(x%/%2) + ceiling(z)", "I(log(100 * k, 10) >= 3)")

rights <- unique(c(chosen, drawn, everyday))
cases <- lapply(rights, function(right) {
  model <- lm(as.formula(paste("y ~", right)), data)
  estimates <- coef(model)
  # A coefficient that depends on which aliased column is dropped has no value.
  if (anyNA(estimates)) estimates[rowSums(abs(MASS::Null(t(model.matrix(model))))) > 1e-8] <- NA
  list(formula = paste("y ~", right), names = I(names(estimates)), estimate = listed(estimates))
})
freeze(setNames(cases, seq_along(cases)), "formulas")
