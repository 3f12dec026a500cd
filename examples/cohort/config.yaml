title: Smoking in pregnancy and low birth weight
labels:
  low: Low birth weight
  smoke: Smoking in pregnancy
  age: Mother's age
  lwt: Mother's weight
  race: Race
  ht: History of hypertension
units: {age: years, lwt: lb}
tables:
  main: [crude, adjusted]
analyses:
  crude:
    title: Crude association
    description: >
      Births at Baystate Medical Center in Springfield, Massachusetts, in 1986 (Hosmer and Lemeshow, 1989).
      A birth weight below 2,500 g counts as low.
    observations: births
    data: births.csv
    formula: low ~ smoke
    family: binomial
    focus: smoke

  adjusted:
    title: Adjusted association
    description: >
      Mothers who smoked may differ from the others in ways that also bear on birth weight. Weight is that at the last
      menstrual period. The study is observational, so confounders that were not measured may remain.
    observations: births
    data: births.csv
    formula: low ~ smoke + age + lwt + race + ht
    family: binomial
    reference: {race: White}
    focus: smoke
    hypotheses:
      harm: "`smoke[Yes]` > 0"
      race: "`race[Black]` = 0, `race[Other]` = 0"
