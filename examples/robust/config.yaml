title: Robust standard errors
analyses:
  chicks:
    description: Chicks weighed again and again, on four diets (Crowder and Hand, 1990).
    data: chick_weight.csv
    formula: weight ~ Time + factor(Diet)
    fits:
      ols:
      hc3: {method: ols, se: hc3}
      clustered: {method: ols, se: {cluster: Chick}}
      gibbs:
      bayes_bootstrap: {se: {cluster: Chick}}

  seizures:
    description: Seizures at four visits in a trial of progabide (Thall and Vail, 1990).
    data: epilepsy.csv
    formula: y ~ trt + log(base)
    family: poisson
    fits:
      mle:
      clustered: {method: mle, se: {cluster: subject}}
      bayes:
      bayes_bootstrap: {se: {cluster: subject}}
