# Table 10.1 of Stock and Watson, Introduction to Econometrics, third edition, section 10.6: "Regression Analysis of the
# Effect of Drunk Driving Laws on Traffic Deaths". Every `published` figure is a coefficient of that table, or the
# standard error printed below it. The second edition's table has other columns.
title: Beer taxes and traffic deaths
labels:
  rate: Traffic fatality rate
  beer_tax: Beer tax
  age_limit: Legal drinking age
  drinking_age: Drinking age
  punishment: Mandatory jail or community service
  miles: Distance per driver
  unemployment: Unemployment rate
  income: Real income per head
  state: State
  year: Year
units: {rate: "deaths per 10,000", beer_tax: dollars, drinking_age: years, miles: "1,000 miles", unemployment: "%"}
parentheses: se
tables:
  main: [pooled, states, two_way, base, laws, age_in_years, two_years]
analyses:
  pooled:
    title: Pooled
    description: >
      The 48 contiguous American states, each year from 1982 to 1988 (Ruhm, 1996). The tax is in 1988 dollars on a
      case of beer. Pooled, states with higher taxes have more deaths; the other columns compare each state with itself.
    observations: state-years
    data: fatalities.csv
    formula: rate ~ beer_tax
    focus: beer_tax
    fits:
      ols: {se: hc1}
    published:
      ols:
        source: Stock and Watson's table 10.1, column 1
        terms:
          beer_tax: {estimate: 0.36, sd: 0.05}
  states:
    title: State effects
    observations: state-years
    data: fatalities.csv
    formula: rate ~ beer_tax | state
    focus: beer_tax
    fits: &as_in_the_book
      ols: {se: {cluster: state, intervals: conventional}}
    published:
      ols:
        source: Stock and Watson's table 10.1, column 2
        terms:
          beer_tax: {estimate: -0.66, sd: 0.29}
  two_way:
    title: State and year
    observations: state-years
    data: fatalities.csv
    formula: rate ~ beer_tax | state + year
    focus: beer_tax
    fits: *as_in_the_book
    published:
      ols:
        source: Stock and Watson's table 10.1, column 3
        terms:
          beer_tax: {estimate: -0.64, sd: 0.36}
  base:
    title: Laws and economy
    observations: state-years
    data: fatalities.csv
    formula: rate ~ beer_tax + age_limit + punishment + miles + unemployment + log(income) | state + year
    levels: {age_limit: [21, 18, 19, 20]}
    focus: beer_tax
    fits: *as_in_the_book
    published:
      ols:
        source: Stock and Watson's table 10.1, column 4
        terms:
          beer_tax: {estimate: -0.45, sd: 0.30}
          age_limit[18]: {estimate: 0.028, sd: 0.070}
          age_limit[19]: {estimate: -0.018, sd: 0.050}
          age_limit[20]: {estimate: 0.032, sd: 0.051}
          punishment[Yes]: {estimate: 0.038, sd: 0.103}
          miles: {estimate: 0.008, sd: 0.007}
          unemployment: {estimate: -0.063, sd: 0.013}
          log(income): {estimate: 1.82, sd: 0.64}
  laws:
    title: Laws alone
    observations: state-years
    data: fatalities.csv
    formula: rate ~ beer_tax + age_limit + punishment + miles | state + year
    levels: {age_limit: [21, 18, 19, 20]}
    focus: beer_tax
    fits: *as_in_the_book
    published:
      ols:
        source: Stock and Watson's table 10.1, column 5
        terms:
          beer_tax: {estimate: -0.69, sd: 0.35}
          age_limit[18]: {estimate: -0.010, sd: 0.083}
          age_limit[19]: {estimate: -0.076, sd: 0.068}
          age_limit[20]: {estimate: -0.100, sd: 0.056}
          punishment[Yes]: {estimate: 0.085, sd: 0.112}
          miles: {estimate: 0.017, sd: 0.011}
  age_in_years:
    title: Age in years
    description: >
      One of the table's 62 figures is not reproduced to its last digit: the standard error of the drinking age is
      0.02152, which the book prints as 0.021.
    observations: state-years
    data: fatalities.csv
    formula: rate ~ beer_tax + drinking_age + punishment + miles + unemployment + log(income) | state + year
    focus: beer_tax
    fits: *as_in_the_book
    published:
      ols:
        source: Stock and Watson's table 10.1, column 6
        terms:
          beer_tax: {estimate: -0.46, sd: 0.31}
          drinking_age: {estimate: -0.002, sd: 0.021}
          punishment[Yes]: {estimate: 0.039, sd: 0.103}
          miles: {estimate: 0.009, sd: 0.007}
          unemployment: {estimate: -0.063, sd: 0.013}
          log(income): {estimate: 1.79, sd: 0.64}
  two_years:
    title: 1982 and 1988
    observations: state-years
    data: fatalities.csv
    formula: rate ~ beer_tax + age_limit + punishment + miles + unemployment + log(income) | state + year
    levels: {age_limit: [21, 18, 19, 20]}
    subset: year == 1982 | year == 1988
    focus: beer_tax
    fits: *as_in_the_book
    published:
      ols:
        source: Stock and Watson's table 10.1, column 7
        terms:
          beer_tax: {estimate: -0.93, sd: 0.34}
          age_limit[18]: {estimate: 0.037, sd: 0.102}
          age_limit[19]: {estimate: -0.065, sd: 0.099}
          age_limit[20]: {estimate: -0.113, sd: 0.125}
          punishment[Yes]: {estimate: 0.089, sd: 0.164}
          miles: {estimate: 0.124, sd: 0.049}
          unemployment: {estimate: -0.091, sd: 0.021}
          log(income): {estimate: 1.00, sd: 0.68}
  both_ways:
    title: State and year, both ways
    description: >
      The third column with the default fits. A few states have most of the changes in tax, and these intervals allow
      for that, so they are wider than the book's.
    observations: state-years
    data: fatalities.csv
    formula: rate ~ beer_tax | state + year
    focus: beer_tax
