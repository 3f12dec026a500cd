# Rscript likelihood.R FILE 'PACKAGE::CALL' -> JSON: CPU seconds for the fit and its covariance, and its slopes by name.
# The slopes are the mean's coefficients whose names are columns of the data.
source("timing.R")
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1])
suppressMessages(library(sub("::.*", "", arguments[2]), character.only = TRUE))
fit <- NULL
seconds <- quickest(function() {
  fit <<- eval(str2lang(arguments[2]))
  vcov(fit)
})
coefficients <- switch(class(fit)[1],
  glmmTMB = fixef(fit)$cond,
  lmerMod = , glmerMod = fixef(fit),
  zeroinfl = , hurdle = coef(fit, "count"),
  coef(fit))
names(coefficients) <- sub("^fit_", "", names(coefficients))  # as fixest marks an instrumented term
cat(jsonlite::toJSON(auto_unbox = TRUE, digits = NA, list(
  seconds = seconds,
  slopes = as.list(coefficients[names(coefficients) %in% names(data)]))))
