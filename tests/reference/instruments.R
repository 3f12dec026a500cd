# Two-stage least squares by AER's ivreg, with the Anderson-Rubin set by running the test at each candidate value.
suppressMessages({library(AER); library(survey)})
cigarettes <- read.csv("../../examples/instruments/cigarettes.csv")
wives <- read.csv("../../examples/instruments/wives.csv")
wives$stratum <- seq_len(nrow(wives)) %% 10
wives$psu <- seq_len(nrow(wives)) %% 120

covariance <- function(se, data) switch(se,
  classical = function(fit, ...) vcov(fit),
  hc1 = function(fit, ...) vcovHC(fit, type = "HC1"),
  hc2 = function(fit, ...) vcovHC(fit, type = "HC2"),
  hc3 = function(fit, ...) vcovHC(fit, type = "HC3"),
  cluster = function(fit, ...) vcovCL(fit, cluster = data$state, type = "HC1"))
printed <- function(names) sub("^\\(Intercept\\)$", "Intercept", sub("^cityyes", "city[yes]", names))

case <- function(data, y, w, x, z, se, weights = NULL) {
  columns <- function(terms) model.matrix(reformulate(terms), data)
  W <- columns(w)
  beyond <- function(terms) { all <- columns(c(w, terms)); all[, !colnames(all) %in% colnames(W), drop = FALSE] }
  X <- beyond(x); Z <- beyond(z); Y <- eval(str2lang(y), data)
  weight <- if (is.null(weights)) rep(1, nrow(data)) else data[[weights]]
  V <- covariance(se, data)
  robust <- if (se == "classical") covariance("hc1", data) else V
  both <- as.formula(paste(y, "~", w, "+", x, "|", w, "+", z))
  fit <- if (is.null(weights)) ivreg(both, data = data) else ivreg(both, data = data, weights = weight)
  last <- function(response, first, tested, V) {
    own <- lm(response ~ 0 + first + tested, weights = weight)
    at <- tail(seq_along(coef(own)), ncol(tested))
    b <- coef(own)[at]; v <- V(own)[at, at, drop = FALSE]
    list(b = unname(b), sd = unname(sqrt(diag(v))), f = drop(b %*% solve(v, b)) / length(b),
         df = if (se == "cluster") length(unique(data$state)) - 1 else own$df.residual)
  }
  df <- last(Y, W, Z, V)$df
  excess <- function(beta) last(drop(Y - X %*% beta), W, Z, V)$f - qf(0.95, ncol(Z), df)
  slopes <- coef(fit)[colnames(X)]; sds <- sqrt(diag(vcov(fit)))[colnames(X)]
  # Of two endogenous columns, the least F over the other's coefficient.
  profile <- function(value, j) {
    if (ncol(X) == 1) return(excess(value))
    along <- function(angle) { beta <- slopes + sds * tan(angle); beta[j] <- value; excess(beta) }
    grid <- seq(-1.570796, 1.570796, length.out = 13); best <- which.min(sapply(grid, along))
    optimize(along, grid[c(max(best - 1, 1), min(best + 1, 13))], tol = 1e-7)$objective
  }
  ends <- function(j) {
    values <- slopes[j] + sds[j] * tan(seq(-1.565, 1.565, length.out = if (ncol(X) == 1) 61 else 9))
    inside <- sapply(values, profile, j) <= 0
    roots <- sapply(which(diff(inside) != 0), function(i) uniroot(profile, values[i + 0:1], j, tol = 1e-10)$root)
    c(if (inside[1]) list(NA), as.list(unname(roots)), if (tail(inside, 1)) list(NA))
  }
  u <- drop(Y - cbind(W, X) %*% coef(fit)[c(colnames(W), colnames(X))])
  all <- cbind(W, Z); statistics <- list()
  for (j in seq_len(ncol(X))) {
    name <- colnames(X)[j]
    statistics[[sprintf("first_stage_f(%s)", name)]] <- last(X[, j], W, Z, robust)$f
    if (ncol(X) > 1) {
      left <- residuals(ivreg(X[, j] ~ 0 + W + X[, -j] | 0 + all))
      statistics[[sprintf("conditional_f(%s)", name)]] <- last(left, W, Z, robust)$f * ncol(Z) / (ncol(Z) - ncol(X) + 1)
    }
  }
  if (ncol(X) == 1 && ncol(Z) > 1) {
    own <- lm(X[, 1] ~ 0 + W + Z, weights = weight); at <- -seq_len(ncol(W))
    Q <- crossprod(residuals(lm(Z ~ 0 + W, weights = weight)) * sqrt(weight))
    statistics[[sprintf("effective_f(%s)", name)]] <- drop(coef(own)[at] %*% Q %*% coef(own)[at]) / sum(robust(own)[at, at] * Q)
  }
  statistics$anderson_rubin_f <- last(Y, W, Z, V)$f
  statistics$wu_hausman_f <- last(Y, cbind(W, X), as.matrix(residuals(lm(X ~ 0 + all, weights = weight))), V)$f
  if (is.null(weights)) statistics$r_squared <- summary(fit)$r.squared
  if (se == "classical") {
    tests <- summary(fit, diagnostics = TRUE)$diagnostics
    statistics$wu_hausman_p_value <- tests["Wu-Hausman", "p-value"]
    statistics[[sprintf("first_stage_classical_f(%s)", colnames(X)[1])]] <- tests[1, "statistic"]
    if (ncol(Z) > ncol(X)) statistics[c("sargan", "sargan_p_value")] <- as.list(tests["Sargan", 3:4])
  } else if (ncol(Z) > ncol(X)) {  # two-step GMM, written out
    scores <- all * u * weight
    S <- crossprod(if (se == "cluster") rowsum(scores, data$state) else scores)
    A <- crossprod(all * weight, cbind(W, X)); b <- crossprod(all * weight, Y)
    g <- b - A %*% solve(t(A) %*% solve(S, A), t(A) %*% solve(S, b))
    statistics$hansen_j <- drop(t(g) %*% solve(S, g))
  }
  table <- coeftest(fit, V(fit), df = if (se == "cluster") df else fit$df.residual)
  rows <- setNames(lapply(seq_len(nrow(table)), function(i) unname(c(table[i, 1:2], confint(table)[i, ]))), printed(rownames(table)))
  enter <- function(names, found) for (i in seq_along(names)) rows[[names[i]]] <<- c(found$b[i], found$sd[i])
  enter(sprintf("least_squares(%s)", colnames(X)), last(Y, W, X, V))
  enter(sprintf("first_stage(%s ~ %s)", colnames(X)[1], printed(colnames(Z))), last(X[, 1], W, Z, V))
  enter(sprintf("reduced_form(%s)", printed(colnames(Z))), last(Y, W, Z, V))
  list(formula = paste(y, "~", w, "|", x, "~", z), data = deparse(substitute(data)), se = se, weights = weights,
       rows = rows, statistics = statistics, sets = setNames(lapply(seq_len(ncol(X)), ends), colnames(X)))
}

demand <- function(se, ...) case(cigarettes, "log(packs)", "log(income)", "log(price)", "sales_tax + cigarette_tax", se, ...)
cases <- list(
  classical = demand("classical"), hc1 = demand("hc1"), hc2 = demand("hc2"), hc3 = demand("hc3"),
  cluster = demand("cluster"), weighted = demand("hc1", weights = "population"),
  no_controls = case(cigarettes, "log(packs)", "1", "log(price)", "sales_tax", "hc1"),
  factor = case(wives, "log(wage)", "experience + I(experience^2)", "education", "city * meducation", "hc1"),
  weak = case(wives, "log(wage)", "experience", "education", "unemp", "hc1"),
  whole_line = case(wives, "log(wage)", "experience", "education", "age", "classical"),
  rays = case(wives, "hours", "1", "log(wage)", "youngkids", "classical"),
  empty = case(wives, "hours", "1", "education", "meducation + feducation + experience", "hc1"),
  two = case(wives, "log(wage)", "1", "education + experience", "meducation + feducation + age", "classical"),
  two_robust = case(wives, "log(wage)", "1", "education + experience", "meducation + feducation + age", "hc1"),
  two_weak = case(wives, "hours", "1", "log(wage) + experience", "feducation + unemp + age", "hc1"))

design <- svydesign(~psu, strata = ~stratum, weights = ~age, data = wives)
fit <- svyivreg(log(wage) ~ experience + education | experience + meducation + feducation, design)
first <- regTermTest(svyglm(education ~ experience + meducation + feducation, design), ~ meducation + feducation)
survey <- list(estimate = coef(fit)[["education"]], sd = SE(fit)[["education"]], f = drop(first$Ftest), df = first$ddf)
versions <- sapply(c("AER", "sandwich", "survey"), function(name) format(packageVersion(name)), simplify = FALSE)
jsonlite::write_json(list(versions = versions, cases = cases, survey = survey), "instruments.json",
                     auto_unbox = TRUE, digits = 12, null = "null", na = "null")
