title: Ridge, lasso and Bayesian lasso
analyses:
  diabetes:
    description: The progress of diabetes over a year in 442 patients (Efron and others, 2004).
    data: diabetes.csv
    formula: progression ~ .
    fits: {ols: , ridge: , lasso: , bayes_lasso: }
