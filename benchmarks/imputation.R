# Rscript imputation.R FILE DATASETS SWEEPS -> the CPU seconds that mice takes with its default methods.
source("timing.R")
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE, na.strings = "")
suppressMessages(library(mice))
invisible(mice(head(data, 200), m = 1, maxit = 1, printFlag = FALSE))
cat(quickest(function()
  complete(mice(data, m = as.integer(arguments[2]), maxit = as.integer(arguments[3]), printFlag = FALSE), "all")))
