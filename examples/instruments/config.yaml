title: Effects from instruments, strong and weak
labels:
  packs: Packs per person
  price: Real price
  income: Real income per person
  sales_tax: Sales tax
  cigarette_tax: Cigarette tax
  wage: Hourly wage
  education: Education
  experience: Experience
  unemp: County unemployment
units: {education: years, experience: years}
tables:
  demand: [one_tax, both_taxes]
  schooling: [schooling]
analyses:
  one_tax:
    title: Demand for cigarettes, by the sales tax
    description: >
      The 48 continental US states in 1995 (Stock and Watson, 2007). Price and quantity are set together, so least
      squares need not give the demand curve. The general sales tax moves the price for reasons of its own.
    observations: states
    data: cigarettes.csv
    subset: year == 1995
    formula: log(packs) ~ log(income) | log(price) ~ sales_tax
    fits:
      2sls: {se: hc1}
      bayes_bootstrap:

  both_taxes:
    title: Demand for cigarettes, by both taxes
    description: A second instrument gives more precision, and a test of whether the two agree.
    observations: states
    data: cigarettes.csv
    subset: year == 1995
    formula: log(packs) ~ log(income) | log(price) ~ sales_tax + cigarette_tax
    fits:
      2sls: {se: hc1}
      bayes_bootstrap:

  schooling:
    title: Return to schooling, by a weak instrument
    description: >
      Married women who worked in 1975 (Mroz, 1987). The instrument was chosen to show a weak one, and is hardly a
      plausible one: unemployment may bear on wages directly.
    observations: women
    data: wives.csv
    formula: log(wage) ~ experience | education ~ unemp
    fits:
      2sls: {se: hc1}
      bayes_bootstrap:
