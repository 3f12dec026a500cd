# The demo. docs/config.md describes every key.
title: Stopping distance of cars
seed: 1
level: 0.95
labels: {dist: Stopping distance, speed: Speed}
units: {dist: feet, speed: mph}
analyses:
  stopping:
    title: A linear model, fitted five ways
    description: >-
      The data are from Ezekiel (1930). The example and its prior come from Mike Wiper's lecture on Bayesian linear
      models (Universidad Carlos III de Madrid). The lecture states that prior but does not pass it to its sampler,
      so its Gibbs table is checked below against both the stated prior and a flat one.
    observations: cars
    data: data/cars.csv
    formula: dist ~ speed
    predict: [{speed: 20}]
    fits:
      ols:
      noninformative:
      conjugate: {prior: {mean: [0, 1], variance: 1000, a: 1, b: 1}}
      gibbs: {prior: {mean: [0, 1], variance: 1000, a: 1, b: 1}}
      gibbs_flat: {method: gibbs, prior: flat}
    published:
      gibbs: &lecture
        source: the lecture's Gibbs table
        draws: 10000
        terms:
          Intercept: {estimate: -17.516, sd: 6.912}
          speed: {estimate: 3.928, sd: 0.4265}
          sigma2: {estimate: 247.47, sd: 53.29}
      gibbs_flat: *lecture

  poisson:
    title: Distance as a count
    description: >-
      Distance in whole feet, treated as a count. It is not one, and this analysis shows how
      the report flags a model that is too sure of itself.
    observations: cars
    data: data/cars.csv
    formula: dist ~ speed
    family: poisson
    predict: [{speed: 20}]

  logistic:
    title: Distance cut in two
    description: >-
      Whether a car needs more than 40 feet to stop. Cutting a measurement in two discards information;
      it is done here only to show the model.
    observations: cars
    data: data/cars.csv
    formula: I(dist > 40) ~ speed
    family: binomial
    predict: [{speed: 20}]

  softmax:
    title: Distance cut in three
    description: >-
      Three bands of distance: up to 25 feet, up to 50, and beyond. The model makes no use of their order.
    observations: cars
    data: data/cars.csv
    formula: cut(dist, c(0, 25, 50, Inf), labels = c("short", "medium", "long")) ~ speed
    family: multinomial
    labels:
      cut(dist, c(0, 25, 50, Inf), labels = c("short", "medium", "long")): Distance
    predict: [{speed: 20}]
