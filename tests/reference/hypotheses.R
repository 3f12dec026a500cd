# p-values of stated hypotheses, by car and lmerTest.
suppressMessages({ library(car); library(lmerTest); library(sandwich) })
source("common.R")

visits <- read_data("data/visits.csv")
case <- function(formula, method, text, p_value, ..., se = NULL) list(formula = formula, p_value = unname(p_value),
  keys = list(fits = list(it = c(list(method = method), if (!is.null(se)) list(se = se))), hypotheses = list(h = text), ...))
p <- function(model, ...) { table <- linearHypothesis(model, ...); table[2, ncol(table)] }
above <- function(delta, bound, df = Inf) pt((delta$Estimate - bound) / delta$SE, df, lower.tail = FALSE)

f <- "y ~ arm + sex * visit"
linear <- lm(f, visits)
g <- "count ~ arm + sex + visit"
counts <- glm(g, poisson, visits, epsilon = 1e-13)
m <- "y ~ arm + sex + visit + (1 | id)"
mixed <- lmer(m, visits, control = lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10)))
x <- model.matrix(counts)
by_sex <- function(beta) mean(exp(replace(x, col(x) == 4, 1) %*% beta) - exp(replace(x, col(x) == 4, 0) %*% beta))
slope <- sapply(1:5, function(j) diff(sapply(c(-1e-6, 1e-6), function(h) by_sex(coef(counts) + h * (1:5 == j)))) / 2e-6)
effect <- list(Estimate = by_sex(coef(counts)), SE = drop(sqrt(slope %*% vcov(counts) %*% slope)))
visit <- deltaMethod(linear, "visit")

freeze(list(
  one_sided = case(f, "ols", "sex > 0", above(deltaMethod(linear, "sexm"), 0, 94)),
  both_sides = case(f, "ols", "2 * arm[b] - 1 < (arm[c] + visit) / 2",
    above(deltaMethod(linear, "(armc + visit) / 2 - 2 * armb"), -1, 94)),
  joint = case(f, "ols", "arm[b] = arm[c], -sex:visit = 0.5", p(linear, c("armb = armc", "sexm:visit = -0.5"))),
  redundant = case(f, "ols", "arm[b] = arm[c] = 0, arm[b] == 0", p(linear, c("armb", "armc"))),
  means = case(f, "ols", "mean(arm[b]) = `mean(arm[a])` + 1", p(linear, "armb = 1")),
  difference = case(f, "ols", "arm[c] - arm[a] = 0", p(linear, "armc")),
  equivalence = case(f, "ols", "0.5 < visit < 1.8", max(above(visit, 0.5, 94), 1 - above(visit, 1.8, 94))),
  hc3 = case(f, "ols", "arm[b] = 0, arm[c] = 0", p(linear, c("armb", "armc"), vcov. = vcovHC(linear)), se = "hc3"),
  chi_squared = case(g, "mle", "arm[b] = 0, sex = 0", p(counts, c("armb", "sexm")), family = "poisson"),
  ratio = case(g, "mle", "rate_ratio(visit) > 1.1", above(deltaMethod(counts, "visit"), log(1.1)), family = "poisson"),
  ratios = case(g, "mle", "rate_ratio(arm[b]) = rate_ratio(sex)", p(counts, "armb = sexm"), family = "poisson"),
  sum_of_ratios = case(g, "mle", "rate_ratio(arm[b]) + rate_ratio(visit) > 2.3",
    above(deltaMethod(counts, "exp(armb) + exp(visit)"), 2.3), family = "poisson"),
  effect = case(g, "mle", "effect(sex) > -1", above(effect, -1), family = "poisson"),
  satterthwaite = case(m, "reml", "arm[b] = 0, visit = 1",
    contestMD(mixed, diag(5)[c(2, 5), ], rhs = c(0, 1))$`Pr(>F)`)), "hypotheses")
