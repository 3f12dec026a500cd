# Tests of whole terms: car's type III under sum-to-zero contrasts, Wald tests with robust errors, and lmerTest.
suppressMessages({ library(car); library(lmerTest); library(sandwich); library(nnet); library(MASS) })
source("common.R")

cars <- read_data("data/mtcars.csv")
set.seed(13)
trial <- expand.grid(visit = 0:3, id = 1:30)
trial <- within(trial, {
  arm <- c("a", "b", "c")[1 + id %% 3]
  sex <- ifelse(id %% 4 == 0, "m", "f")
  site <- paste0("s", sample(6, length(id), TRUE))
  dose <- sample(c("high", "low", "mid"), length(id), TRUE)
  y <- round(10 + rnorm(30, 0, 2)[id] + visit * (1 + (arm == "b") + rnorm(30, 0, 0.7)[id]) +
    rnorm(6)[factor(site)] + (dose == "low") + rnorm(length(id)), 2)
  count <- rnbinom(length(id), mu = exp(y / 8), size = 4)
})
trial <- through_csv(trial[sort(sample(120, 100)), ], "visits")

case <- function(data, formula, keys, tables) list(data = attr(data, "path"), formula = formula, keys = keys, tables = tables)
columns <- function(table, ...) {
  table <- table[!rownames(table) %in% c("(Intercept)", "Residuals"), , drop = FALSE]
  lapply(list(...), function(name) listed(table[[name]]))
}
only <- function(method, ...) list(fits = list(it = list(method = method, ...)))
linear <- function(data, formula, ...) case(data, formula, c(only("ols"), list(...)), list(
  `3` = columns(Anova(lm(formula, data), type = 3), df = "Df", sum_sq = "Sum Sq", f = "F value", p_value = "Pr(>F)")))
ratio <- function(model) list(`3` = columns(Anova(model, type = 3), df = "Df", sum_sq = "LR Chisq", p_value = "Pr(>Chisq)"))
robust <- function(model, covariance, ...) lapply(c(`2` = 2, `3` = 3), function(type)
  columns(Anova(model, type = type, vcov. = covariance, ...), df = "Df", f = "F"))
mixed <- function(formula, method = "reml") {
  model <- lmer(formula, trial, REML = method == "reml", control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10)))
  case(trial, formula, only(method), lapply(c(`2` = 2, `3` = 3), function(type)
    columns(anova(model, type = type), df = "NumDF", den_df = "DenDF", f = "F value", p_value = "Pr(>F)")))
}

cases <- list(
  mixed_factors = mixed("y ~ arm * sex * dose + (1 | id)"),
  mixed_slopes = mixed("y ~ arm * visit + dose + (visit | id)"),
  mixed_crossed = mixed("y ~ arm * dose + poly(visit, 2) + (1 | id) + (1 | site)", "mle"),
  mixed_one_term = mixed("y ~ dose + (1 | id)"))

options(contrasts = c("contr.sum", "contr.poly"))
two_way <- lm(y ~ arm * dose + sex * visit, trial)
cases <- c(cases, list(
  two_way = linear(cars, "mpg ~ factor(cyl) * factor(am) + wt"),
  other_baseline = linear(trial, "y ~ arm * sex * dose", reference = list(arm = "c", dose = "mid")),
  ordered = linear(trial, "y ~ ordered(arm) * dose"),
  covariates = linear(cars, "mpg ~ factor(cyl) * wt * hp"),
  curve = linear(trial, "y ~ arm * poly(visit, 2)"),
  nested = linear(trial, "y ~ sex * (arm / dose)"),
  no_intercept = linear(trial, "y ~ 0 + arm + dose"),
  poisson = case(trial, "count ~ arm * dose + sex * visit", c(only("mle"), family = "poisson"),
    ratio(glm(count ~ arm * dose + sex * visit, poisson, trial, epsilon = 1e-13))),
  negbinomial = case(trial, "count ~ arm * dose", c(only("mle"), family = "negbinomial"),
    ratio(glm.nb(count ~ arm * dose, trial, epsilon = 1e-12))),
  multinomial = case(trial, "dose ~ arm * sex", c(only("mle"), family = "multinomial"),
    ratio(multinom(dose ~ arm * sex, trial, trace = FALSE, reltol = 1e-14, maxit = 1000))),
  gamma = case(trial, "y ~ arm * dose", c(only("mle"), family = "gamma"), list(`3` = columns(
    Anova(glm(y ~ arm * dose, Gamma("log"), trial, epsilon = 1e-13), type = 3, test.statistic = "F"),
    df = "Df", f = "F values", p_value = "Pr(>F)"))),
  hc3 = case(trial, "y ~ arm * dose + sex * visit", only("ols", se = "hc3"), robust(two_way, vcovHC(two_way))),
  clustered = case(trial, "y ~ arm * dose + sex * visit", only("ols", se = list(cluster = "id", intervals = "conventional")),
    robust(two_way, vcovCL(two_way, trial$id)))))
freeze(cases, "terms")
