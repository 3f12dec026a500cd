# Data go through CSV, so that R and bothways see the same values and the same level order.
through_csv <- function(frame, name) {
  path <- file.path("data", paste0(name, ".csv"))
  write.csv(frame, path, row.names = FALSE)
  read_data(path)
}

read_data <- function(path) {
  frame <- read.csv(path)
  for (column in names(frame)[sapply(frame, is.character)]) {
    values <- unique(frame[[column]])
    frame[[column]] <- factor(frame[[column]], values[order(tolower(values), method = "radix")])
  }
  structure(frame, path = path)
}

example_data <- function(name) read_data(sprintf("../../examples/%s.csv", name))

freeze <- function(cases, name) {
  loaded <- sessionInfo()$otherPkgs
  versions <- c(list(R = as.character(getRversion())), lapply(loaded, `[[`, "Version"))
  lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = 12, na = "null", null = "null")
  writeLines(
    c(sprintf('{"versions": %s, "cases": {', jsonlite::toJSON(versions, auto_unbox = TRUE)),
      paste0('"', names(cases), '": ', lines, collapse = ",\n"), "}}"),
    paste0(name, ".json"))
}

listed <- function(values) I(unname(as.vector(values)))

wald <- function(estimate, sd, df = Inf) list(
  estimate = listed(estimate), sd = listed(sd), p_value = listed(2 * pt(-abs(estimate / sd), df)),
  lower = listed(estimate - qt(0.975, df) * sd), upper = listed(estimate + qt(0.975, df) * sd))
