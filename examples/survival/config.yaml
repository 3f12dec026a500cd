title: Time to death, in lung cancer and on a transplant list
labels: {sex: Sex, age: Age, ecog: ECOG performance score, time: Survival time}
units: {age: years, time: days, stop: days}
analyses:
  lung:
    title: Sex and survival in advanced lung cancer
    description: Patients of the North Central Cancer Treatment Group, followed until death.
    observations: patients
    data: lung.csv
    formula: Surv(time, status) ~ sex + age + ecog
    family: cox
    event: dead
    focus: sex
    reference: {sex: Male}
    predict:
      - {sex: Male, age: 60, ecog: 1, time: 365}
      - {sex: Female, age: 60, ecog: 1, time: 365}
  lung_weibull:
    title: The same question, as a ratio of survival times
    observations: patients
    data: lung.csv
    formula: Surv(time, status) ~ sex + age + ecog
    family: weibull
    event: dead
    focus: sex
    reference: {sex: Male}
  heart:
    title: Heart transplants at Stanford
    description: >
      Each patient has a row for the wait on the list and, if a donor was found, another for the time after the
      transplant. The wait thus does not count as survival with a new heart.
    observations: periods at risk
    data: heart.csv
    formula: Surv(start, stop, died) ~ transplant + age + year + strata(surgery)
    family: cox
    focus: transplant
    labels:
      transplant: Transplant
      year: Date of acceptance
      surgery: Earlier bypass surgery
      stop: Time since acceptance
    units: {year: years}
tables:
  lung: [lung, lung_weibull]
