title: Body fat and diabetes in Pima women
labels:
  diabetes: Diabetes
  bmi: Body mass index
  skinfold: Triceps skinfold
  pressure: Diastolic blood pressure
  glucose: Plasma glucose
  pedigree: Family history score
  age: Age
units: {bmi: kg/m², skinfold: mm, pressure: mmHg, glucose: mg/dL, age: years}
tables:
  main: [imputed]
analyses:
  imputed:
    title: Body mass index and diabetes
    description: >
      Women of Pima heritage near Phoenix, Arizona, were tested for diabetes (Smith and others, 1988). A third of them
      have no skinfold measurement.
    observations: women
    data: pima.csv
    formula: diabetes ~ bmi + skinfold + pressure + pedigree + age + I(age^2)
    family: binomial
    focus: bmi
    impute: {datasets: 20, using: [glucose]}
