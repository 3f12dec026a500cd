# emmeans, sandwich, glmnet, lmerTest, arima and brglm2. Each case is a list of expected rows for one fit.
source("common.R")
suppressMessages({library(emmeans); library(sandwich); library(glmnet); library(lmerTest); library(brglm2)})
for (path in c("anova/anorexia", "penalised/diabetes", "mixed/sleepstudy", "mixed/pastes", "mixed/penicillin",
               "mixed/dyestuff2", "time_series/lake_huron", "glm/endometrial", "glm/quine", "glm/trees",
               "robust/chick_weight", "robust/epilepsy")) assign(basename(path), example_data(path))
mtcars <- read_data("data/mtcars.csv")
tight <- glm.control(epsilon = 1e-14, maxit = 100)
refitted <- function(model) update(model, start = coef(model))
case <- function(data, formula, fit, ..., keys = list()) list(
  data = attr(data, "path"), formula = formula, keys = c(keys, list(fits = list(it = fit))), expected = list(...))

adjusted <- function(model, data, factors, fit, keys = list()) {
  tables <- unlist(lapply(factors, function(factor) {
    means <- suppressMessages(emmeans(model, factor, lmer.df = "satterthwaite"))
    levels <- seq_len(nrow(means@grid))
    pairs <- combn(levels, 2)
    differences <- contrast(means, lapply(seq_len(ncol(pairs)), function(j) (levels == pairs[2, j]) - (levels == pairs[1, j])) |>
                              setNames(seq_len(ncol(pairs))), adjust = "none") |> summary(infer = TRUE)
    half <- qtukey(0.95, length(levels), differences$df) * differences$SE / sqrt(2)
    differences[5:6] <- cbind(differences$estimate - half, differences$estimate + half)
    stopifnot(all.equal(sort(half), sort(with(confint(pairs(means)), (get(names(differences)[6]) - estimate)))))
    lapply(list(summary(means), differences), function(table) setNames(as.data.frame(table)[c(2, 3, 5, 6)], c("estimate", "sd", "lower", "upper")))
  }), recursive = FALSE)
  case(data, deparse1(formula(model)), fit, derived = lapply(do.call(rbind, tables), listed), keys = keys)
}

robust <- function(model, data, cluster, keys = list()) {
  method <- if (inherits(model, "glm")) "mle" else "ols"
  formula <- deparse1(formula(model))
  list(hc3 = case(data, formula, list(method = method, se = "hc3"), keys = keys,
                  coefficient = wald(coef(model), sqrt(diag(vcovHC(model, "HC3"))), df.residual(model))),
       cluster = case(data, formula, list(method = method, se = list(cluster = cluster, intervals = "conventional")),
                      keys = keys,
                      coefficient = wald(coef(model), sqrt(diag(vcovCL(model, data[[cluster]], type = "HC1"))),
                                         length(unique(data[[cluster]])) - 1)))
}

# glmnet minimises RSS / 2n + lambda * penalty, and scales ridge's lambda by the response's sd.
penalised <- function(method, penalty, standardize, rows = seq_len(nrow(diabetes)), right = ".", keys = list()) {
  formula <- paste("progression ~", right)
  x <- model.matrix(as.formula(formula), diabetes[rows, ])[, -1]
  y <- diabetes$progression[rows]
  lambda <- if (method == "lasso") penalty / 2 / length(y) else penalty / length(y) * sqrt(mean((y - mean(y))^2))
  fit <- glmnet(x, y, alpha = method == "lasso", lambda = lambda * 2^(10:0), standardize = standardize, thresh = 1e-28, maxit = 1e9)
  case(diabetes, formula, list(method = method, penalty = penalty, standardize = standardize), keys = keys,
       coefficient = list(estimate = listed(coef(fit)[, 11])))
}

# lme4's names as bothways writes them. lme4 puts a nested group first (cask:batch), and numbers a repeated one (Subject.1).
term_name <- function(term) sub("^\\(Intercept\\)$", "Intercept", sub("\\)([0-9]+)$", ")[\\1]", term))
outer_first <- function(names) sapply(strsplit(as.character(names), ":"), function(parts) paste(rev(parts), collapse = ":"))

components <- function(model) {
  parts <- subset(as.data.frame(VarCorr(model)), grp != "Residual")
  group <- outer_first(sub("\\.[0-9]+$", "", parts$grp))
  names <- ifelse(is.na(parts$var2), sprintf("sd(%s|%s)", term_name(parts$var1), group),
                  sprintf("cor(%s,%s|%s)", term_name(parts$var1), term_name(parts$var2), group))
  c(list(sigma = sigma(model), sigma2 = sigma(model)^2), setNames(as.list(parts$sdcor), names))
}

group_effects <- function(model) with(
  as.data.frame(ranef(model, condVar = FALSE)),
  setNames(as.list(condval), sprintf("%s|%s[%s]", term_name(term), outer_first(grpvar), outer_first(grp))))

mixed <- function(formula, data, reml = TRUE, weights = NULL) {
  data$w <- if (is.null(weights)) 1 else data[[weights]]
  control <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10), check.conv.singular = "ignore")
  model <- lmer(as.formula(formula), data, REML = reml, weights = w, control = control)
  table <- coef(summary(model))
  case(data, formula, list(method = if (reml) "reml" else "mle"),
       keys = if (is.null(weights)) list() else list(weights = list(column = weights, kind = "precision")),
       coefficient = wald(table[, 1], table[, 2], table[, 3])[c("estimate", "sd", "lower", "upper")],
       components = components(model), effects = group_effects(model),
       statistics = if (reml) list(reml_criterion = REMLcrit(model)) else list(log_likelihood = c(logLik(model)), aic = AIC(model)))
}

autoregressive <- function(order) {
  # arima's numerical Hessian is accurate only for a column of moderate size.
  trend <- (lake_huron$year - 1920) / 50
  model <- arima(lake_huron$level, c(order, 0, 0), xreg = trend, method = "ML", optim.control = list(reltol = 1e-15, ndeps = rep(1e-4, order + 2)))
  summary <- function(which) wald(coef(model)[which], sqrt(diag(vcov(model)))[which])[c("estimate", "sd")]
  ahead <- predict(model, 5, newxreg = (1973:1977 - 1920) / 50)
  case(lake_huron, "level ~ I((year - 1920)/50)", list(method = "mle"),
       keys = list(ar = order, order_by = "year", predict = data.frame(year = 1973:1977)),
       coefficient = summary(order + 1:2), ar = summary(seq_len(order)), sigma2 = model$sigma2,
       forecast = list(estimate = listed(ahead$pred), sd = listed(ahead$se)),
       autocorrelation = listed(acf(residuals(model)[-seq_len(order)], 5, plot = FALSE)$acf[-1]),
       statistics = list(log_likelihood = model$loglik, aic = AIC(model)))
}

# brglm2 gives the estimates. The intervals profile the penalised likelihood with a general optimiser.
firth <- function(formula, data) {
  model <- glm(as.formula(formula), binomial, data, method = brglmFit, type = "AS_mean", epsilon = 1e-12, maxit = 1000)
  x <- model.matrix(model)
  sd <- sqrt(diag(vcov(model)))
  loss <- function(beta) {
    p <- plogis(drop(x %*% beta))
    -2 * sum(dbinom(model$y, 1, p, log = TRUE)) - c(determinant(crossprod(x * sqrt(p * (1 - p))))$modulus)
  }
  drop_at <- function(j, value) {
    start <- coef(model) + vcov(model)[, j] / sd[j]^2 * (value - coef(model)[j])
    optim(start[-j], function(rest) loss(append(rest, value, j - 1)), method = "BFGS",
          control = list(reltol = 1e-15, maxit = 5000, parscale = sd[-j], ndeps = rep(1e-5, ncol(x) - 1)))$value - loss(coef(model))
  }
  end <- function(side) sapply(seq_len(ncol(x)), function(j) uniroot(
    function(value) drop_at(j, value) - qchisq(0.95, 1), coef(model)[j] + side * sd[j] * c(1, 3.5), tol = 1e-10)$root)
  case(data, formula, list(method = "firth"), keys = list(family = "binomial"),
       coefficient = list(estimate = listed(coef(model)), sd = listed(sd), lower = listed(end(-1)), upper = listed(end(1)),
                          p_value = listed(pchisq(sapply(seq_len(ncol(x)), drop_at, 0), 1, lower.tail = FALSE))))
}

ols <- list(method = "ols")
freeze(c(
  list(
    "means/ancova" = adjusted(lm(Postwt ~ Prewt * Treat, anorexia), anorexia, "Treat", ols),
    "means/unbalanced" = adjusted(lm(mpg ~ factor(cyl) * factor(am) + wt, mtcars), mtcars, c("cyl", "am"), ols),
    "means/poisson" = adjusted(refitted(glm(Days ~ Age + Eth, poisson, quine, control = tight)), quine, c("Age", "Eth"),
                               list(method = "mle"), list(family = "poisson")),
    "means/mixed" = adjusted(lmer(weight ~ Time + factor(Diet) + (1 | Chick), chick_weight), chick_weight, "Diet", list(method = "reml")),
    "penalised/lasso" = penalised("lasso", 2000, TRUE),
    "penalised/raw lasso" = penalised("lasso", 5000, FALSE),
    "penalised/ridge" = penalised("ridge", 50, TRUE),
    "penalised/raw ridge" = penalised("ridge", 500, FALSE),
    "penalised/wide lasso" = penalised("lasso", 60, TRUE, which(diabetes$age > 67), ".^2", list(subset = "age > 67")),
    "penalised/wide ridge" = penalised("ridge", 5, TRUE, which(diabetes$age > 67), ".^2", list(subset = "age > 67")),
    "mixed/sleepstudy" = mixed("Reaction ~ Days + (Days | Subject)", sleepstudy),
    "mixed/sleepstudy by ML" = mixed("Reaction ~ Days + (Days | Subject)", sleepstudy, reml = FALSE),
    "mixed/uncorrelated" = mixed("Reaction ~ Days + (Days || Subject)", sleepstudy),
    "mixed/pastes" = mixed("strength ~ 1 + (1 | batch/cask)", pastes),
    "mixed/penicillin" = mixed("diameter ~ 1 + (1 | plate) + (1 | sample)", penicillin),
    "mixed/dyestuff2" = mixed("Yield ~ 1 + (1 | Batch)", dyestuff2),
    "mixed/three effects" = mixed("weight ~ poly(Time, 2) + (poly(Time, 2) | Chick)", chick_weight),
    "mixed/crossed slopes" = mixed("weight ~ Time + (Time | Chick) + (Diet | Time)", chick_weight),
    "mixed/weighted" = mixed("log(y + 1) ~ trt + (1 | subject)", epilepsy, weights = "base"),
    "ar/1" = autoregressive(1), "ar/2" = autoregressive(2), "ar/3" = autoregressive(3),
    "firth/endometrial" = firth("HG ~ NV + PI + EH", endometrial)),
  "robust/linear" = robust(lm(weight ~ Time + factor(Diet), chick_weight), chick_weight, "Chick"),
  "robust/weighted" = robust(lm(mpg ~ wt + hp, mtcars, weights = gear), mtcars, "carb",
                             list(weights = list(column = "gear", kind = "precision"))),
  "robust/poisson" = robust(refitted(glm(y ~ trt + log(base), poisson, epilepsy, control = tight)), epilepsy, "subject", list(family = "poisson")),
  "robust/probit" = robust(refitted(glm(I(y > 4) ~ trt + log(base), binomial("probit"), epilepsy, control = tight)), epilepsy, "subject",
                           list(family = "binomial", link = "probit")),
  "robust/gamma" = robust(refitted(glm(weight ~ Time, Gamma("log"), chick_weight, control = tight)), chick_weight, "Chick", list(family = "gamma"))
), "models")
