# Writes the files of this folder that only R can: Rscript make.R
d <- data.frame(
  y = c(1.5, NA, 3, 4),
  count = c(1L, NA, 3L, 4L),
  ok = c(TRUE, NA, FALSE, TRUE),
  town = c("K\u00f6ln", NA, "Bonn", "Bonn"),
  dose = factor(c("high", NA, "low", "mid"), c("low", "mid", "high", "unused")),
  day = as.Date(c("1970-01-02", NA, "1969-12-31", "2000-01-01")),
  moment = as.POSIXct(c("1970-01-02 15:00", NA, "1970-01-01 09:00", "1970-01-01 21:00"), tz = "Asia/Tokyo"),
  wait = as.difftime(c(90, NA, 30, 30), units = "mins"),
  id = 1:4
)
attr(d$y, "label") <- "Yield"
haven::write_sas(d[c("y", "town", "day")], "trial.sas7bdat")
d$z <- scale(c(-1, 0, 1, NA))
d$q <- haven::labelled_spss(c(2, 1, 9, 98), c(poor = 1, good = 2, refused = 9), na_values = 9, na_range = c(90, Inf))
d$big <- bit64::as.integer64(c(5, NA, -1, 2^40))
d$nested <- list(1, "a", NULL, 1:3)
d$pair <- matrix(1:8, 4)
saveRDS(d, "trial.rds")
saveRDS(list(y = 1:4), "list.rds")
