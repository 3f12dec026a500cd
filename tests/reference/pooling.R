# Writes data/pooling.csv, six completed data sets, and pooling.json, what mice makes of them.
# The filled-in values of x are the same ones in another order, so that every set has the same centres.
suppressMessages({library(mice); library(survival)})
set.seed(11)
n <- 60
d <- data.frame(x = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE))
d$y <- round(1 + d$x + (d$g == "b") + rnorm(n), 2)
d$event <- rbinom(n, 1, plogis(d$x))
d$time <- round(rexp(n, exp(d$x / 2)), 3) + 0.001
sets <- lapply(1:6, function(i) {
  d$x[1:14] <- sample(d$x[1:14])
  d$g[15:22] <- sample(c("a", "b", "c"), 8, TRUE)
  d$y[23:30] <- round(d$y[23:30] + rnorm(8), 2)
  d
})
write.csv(do.call(rbind, Map(cbind, set = 1:6, sets)), "data/pooling.csv", row.names = FALSE, quote = FALSE)

each <- function(fit) as.mira(lapply(sets, fit))
pooled <- function(fits) {
  found <- pool(fits)
  s <- summary(found, conf.int = TRUE)
  list(estimate = s$estimate, sd = s$std.error, lower = s$`2.5 %`, upper = s$`97.5 %`, p_value = s$p.value,
       fmi = found$pooled$fmi)
}
joint <- function(full, smaller) {
  found <- D1(full, smaller)$result
  list(f = found[1], den_df = found[3], p_value = found[4])
}
linear <- each(function(d) lm(y ~ x + g, d))
logistic <- each(function(d) glm(event ~ x + g, binomial, d, control = glm.control(1e-14)))
slopes <- sapply(seq_along(sets), function(i) {
  fit <- logistic$analyses[[i]]
  p <- fitted(fit)
  gradient <- colMeans(p * (1 - p) * (1 - 2 * p) * coef(fit)["x"] * model.matrix(fit))
  gradient["x"] <- gradient["x"] + mean(p * (1 - p))
  c(mean(p * (1 - p)) * coef(fit)[["x"]], gradient %*% vcov(fit) %*% gradient)
})
slope <- pool.scalar(slopes[1, ], slopes[2, ], n = n, k = 4)
at <- sapply(linear$analyses, function(fit) unlist(predict(fit, data.frame(x = 1, g = "b"), se.fit = TRUE)[1:2]))
mean_at <- pool.scalar(at[1, ], at[2, ]^2, n = n, k = 4)
ends <- function(s) s$qbar + c(0, -1, 1) * qt(0.975, s$df) * sqrt(s$t)
jsonlite::write_json(list(
  linear = pooled(linear), logistic = pooled(logistic),
  cox = pooled(each(function(d) coxph(Surv(time, event) ~ x + g, d))),
  linear_g = joint(linear, each(function(d) lm(y ~ x, d))),
  linear_x = joint(linear, each(function(d) lm(y ~ g, d))),
  logistic_g = joint(logistic, each(function(d) glm(event ~ x, binomial, d))),
  r_squared = pool.r.squared(linear)[1], slope = ends(slope), mean_at = ends(mean_at)
), "pooling.json", digits = NA, auto_unbox = TRUE, pretty = TRUE)
