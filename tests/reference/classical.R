# lm, glm and multinom, with the config keys that ask bothways for the same model.
source("common.R")
library(nnet)
library(splines)
suppressMessages(library(car))

cars <- read_data("../../data/cars.csv")
mtcars <- through_csv(mtcars, "mtcars")
warpbreaks <- example_data("anova/warpbreaks")
esoph <- through_csv(esoph, "esoph")
airquality <- through_csv(airquality, "airquality")
housing <- through_csv(MASS::housing, "housing")
insurance <- example_data("glm/insurance")
menarche <- example_data("glm/menarche")
quine <- example_data("glm/quine")
trees <- example_data("glm/trees")
tight <- glm.control(epsilon = 1e-14, maxit = 100)

describe <- function(model, data, new, keys) {
  keys$predict <- new
  c(list(data = attr(data, "path"), formula = paste(deparse(formula(model), 500), collapse = ""), keys = keys),
    list(statistics = list(log_likelihood = as.numeric(logLik(model)), aic = AIC(model), deviance = deviance(model))))
}

linear <- function(model, data, new, keys = list(), weights = 1) {
  case <- describe(model, data, new, keys)
  s <- summary(model)
  case$statistics <- c(case$statistics, list(
    n = nobs(model), df_residual = df.residual(model), r_squared = s$r.squared,
    adjusted_r_squared = s$adj.r.squared, f = unname(s$fstatistic[1])))
  mean <- predict(model, new, interval = "confidence")
  future <- predict(model, new, interval = "prediction", weights = weights)
  sums <- function(table) list(df = listed(table$Df), sum_sq = listed(table$`Sum Sq`), p_value = listed(table$`Pr(>F)`))
  c(case, list(
    estimates = list(estimate = listed(coef(model)), sd = listed(coef(s)[, 2]), p_value = listed(coef(s)[, 4]),
                     lower = listed(confint(model)[, 1]), upper = listed(confint(model)[, 2])),
    sigma = s$sigma, anova1 = sums(anova(model)), anova2 = sums(Anova(model)),
    mean = list(estimate = listed(mean[, 1]), lower = listed(mean[, 2]), upper = listed(mean[, 3])),
    new = list(lower = listed(future[, 2]), upper = listed(future[, 3]))))
}

generalised <- function(model, data, new, keys = list()) {
  model <- update(model, start = coef(model))  # glm's errors use the weights of its last iteration but one
  df <- if (family(model)$family == "Gamma") df.residual(model) else Inf
  link <- predict(model, new, se.fit = TRUE)
  mean <- lapply(wald(link$fit, link$se.fit, df)[c("estimate", "lower", "upper")], function(eta) I(family(model)$linkinv(c(eta))))
  name <- if (inherits(model, "negbin")) "negbinomial" else tolower(family(model)$family)
  test <- if (name == "gamma") "F" else "Chisq"
  sequential <- suppressWarnings(anova(model, test = test))[-1, ]
  marginal <- Anova(model, test.statistic = if (name == "gamma") "F" else "LR")[rownames(sequential), ]
  c(describe(model, data, new, c(keys, family = name, link = family(model)$link)),
    list(estimates = wald(coef(model), sqrt(diag(vcov(model))), df), mean = mean,
         deviance1 = list(df = listed(sequential$Df), sum_sq = listed(sequential$Deviance), p_value = listed(sequential[[ncol(sequential)]])),
         deviance2 = list(df = listed(marginal$Df), sum_sq = listed(marginal[[1]]), p_value = listed(marginal[[ncol(marginal)]])),
         dispersion = switch(name, negbinomial = list(estimate = I(model$theta), sd = I(model$SE.theta)),
                             gamma = with(MASS::gamma.shape(model, 100, 1e-10), list(estimate = I(alpha), sd = I(SE))))))
}

softmax <- function(model, data, new, keys = list()) c(
  describe(model, data, new, c(keys, family = "multinomial")),
  list(estimates = wald(t(coef(model)), sqrt(diag(vcov(model)))),
       mean = list(estimate = listed(t(predict(model, new, type = "probs"))))))

speeds <- data.frame(speed = c(3, 20))
wools <- data.frame(wool = c("A", "B"), tension = c("M", "H"))
engines <- data.frame(wt = c(2, 6), hp = c(100, 250), cyl = c(4, 8), am = c(1, 0), carb = c(1, 4))
relevelled <- transform(warpbreaks, tension = factor(tension, c("L", "M", "H")), wool = relevel(wool, "B"))
esoph_rates <- through_csv(transform(esoph, total = ncases + ncontrols, rate = ncases / (ncases + ncontrols)), "esoph")

freeze(list(
  cars = linear(lm(dist ~ speed, cars), cars, speeds),
  through_origin = linear(lm(dist ~ 0 + speed + I(speed^2), cars), cars, speeds),
  transformed = linear(lm(log(mpg) ~ scale(wt) * factor(cyl) + sqrt(hp), mtcars), mtcars, engines),
  polynomial = linear(lm(mpg ~ poly(wt, 3) + log2(hp), mtcars), mtcars, engines),
  spline = suppressWarnings(linear(lm(mpg ~ bs(wt, df = 5) + cut(hp, c(0, 100, 200, 400)), mtcars), mtcars, engines)),
  unbalanced = linear(lm(mpg ~ factor(cyl) * factor(am) + wt, mtcars), mtcars, engines),
  precision = linear(lm(mpg ~ wt + hp, mtcars, weights = carb), mtcars, engines,
                     list(weights = list(column = "carb", kind = "precision")), engines$carb),
  levels = linear(lm(breaks ~ wool * tension, relevelled), warpbreaks, wools,
                  list(levels = list(tension = c("L", "M", "H")), reference = list(wool = "B"))),
  missing = linear(lm(Ozone ~ Solar.R + Wind + I(Temp > 80), airquality, subset = Month != 6 & Day < 28), airquality,
                   data.frame(Solar.R = 200, Wind = 10, Temp = c(70, 90)), list(subset = "Month != 6 & Day < 28")),
  logistic = generalised(glm(I(dist > 40) ~ speed, binomial, cars, control = tight), cars, speeds),
  counts = generalised(glm(cbind(ncases, ncontrols) ~ agegp + alcgp, binomial, esoph, control = tight), esoph,
                       data.frame(agegp = c("35-44", "75+"), alcgp = "120+")),
  proportions = generalised(glm(rate ~ agegp, binomial, esoph_rates, weights = total, control = tight), esoph_rates,
                            data.frame(agegp = c("35-44", "75+")), list(weights = list(column = "total", kind = "precision"))),
  poisson = generalised(glm(breaks ~ wool * tension, poisson, warpbreaks, control = tight), warpbreaks, wools),
  poisson_weights = generalised(glm(carb ~ wt, poisson, mtcars, weights = hp, control = tight), mtcars, engines,
                                list(weights = list(column = "hp", kind = "precision"))),
  exposure = generalised(glm(Claims ~ factor(District) + Age + offset(log(Holders)), poisson, insurance, control = tight),
                         insurance, data.frame(District = 1:2, Age = ">35", Holders = c(10, 1000))),
  probit = generalised(glm(cbind(Menarche, Total - Menarche) ~ Age, binomial("probit"), menarche, control = tight), menarche,
                       data.frame(Age = c(11, 14))),
  cloglog = generalised(glm(I(dist > 40) ~ speed, binomial("cloglog"), cars, control = tight), cars, speeds),
  negbinomial = generalised(MASS::glm.nb(Days ~ Eth * Sex + Age, quine, control = tight), quine,
                            data.frame(Eth = c("A", "N"), Sex = "F", Age = "F1")),
  gamma = generalised(glm(Volume ~ log(Girth) + Height, Gamma("log"), trees, control = tight), trees,
                      data.frame(Girth = c(10, 20), Height = 80)),
  bands = softmax(multinom(cut(dist, c(0, 25, 50, Inf)) ~ speed, cars, reltol = 1e-16, maxit = 5000, Hess = TRUE, trace = FALSE),
                  cars, speeds),
  housing = softmax(multinom(Sat ~ Infl + Type + Cont, housing, weights = Freq, reltol = 1e-16, maxit = 5000, Hess = TRUE, trace = FALSE),
                    housing, data.frame(Infl = c("Low", "High"), Type = "Tower", Cont = "Low"),
                    list(weights = list(column = "Freq", kind = "frequency")))
), "classical")
