title: Do the intervals work?
analyses:
  stopping:
    description: A sceptical prior on the slope biases the estimate, and its interval then misses the truth far too often.
    data: cars.csv
    formula: dist ~ speed
    simulate: 200
    fits:
      ols:
      gibbs: {ess: 1000}
      sceptical: {method: gibbs, prior: {sd: {speed: 1}}, ess: 1000}
  gearbox:
    description: With 32 cars, maximum likelihood overstates a logistic slope. Firth's penalty removes most of that bias.
    data: mtcars.csv
    formula: am ~ mpg
    family: binomial
    simulate: 200
    fits:
      mle:
      firth:
