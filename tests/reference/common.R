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
