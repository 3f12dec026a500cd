title: Ridge, lasso, Bayesian lasso and horseshoe
analyses:
  diabetes:
    description: The progress of diabetes over a year in 442 patients (Efron and others, 2004).
    data: diabetes.csv
    formula: progression ~ .
    fits: {ols: , ridge: , lasso: , bayes_lasso: }

  horseshoe:
    title: The baseline measurements that predict progression
    description: >
      Ten measurements were taken at the start of the year. Five of them are related blood lipids, and few are likely
      to matter once the others are known. The horseshoe prior expects about three to matter.
    observations: patients
    data: diabetes.csv
    formula: progression ~ .
    focus: [bmi, map, ltg]
    labels:
      progression: Disease progression
      age: Age
      sex: Sex
      bmi: Body mass index
      map: Mean arterial pressure
      tc: Total cholesterol
      ldl: LDL cholesterol
      hdl: HDL cholesterol
      tch: Total over HDL cholesterol
      ltg: Log triglycerides
      glu: Blood glucose
    units: {age: years, bmi: kg/m², map: mmHg}
    fits:
      ols:
      horseshoe: {method: gibbs, prior: {horseshoe: {expected: 3}}}
