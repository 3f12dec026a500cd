# The CPU seconds of a job's quickest run, as in timing.py.
quickest <- function(job) {
  seconds <- numeric()
  while (length(seconds) < 5 && sum(seconds) < 4) {
    seconds <- c(seconds, sum(system.time(job())[c("user.self", "sys.self")]))
  }
  min(seconds)
}
