title: Two oral treatments for toenail infection
labels:
  separation: Nail separation
  treatment: Treatment
  month: Follow-up
  patient: Patient
units: {month: months}
tables:
  main: [curved, straight]
analyses:
  curved:
    title: Nail separation over a year
    description: >
      A randomised trial of terbinafine against itraconazole, with up to seven visits for each patient (De Backer and
      others, 1998). The outcome is moderate or severe separation of the nail from its bed.
    observations: visits
    data: toenail.csv
    formula: separation ~ treatment * month + I(month^2) + (1 | patient)
    family: binomial
    focus: treatment
    hypotheses:
      faster: "`treatment[terbinafine]:month` < 0"
    predict:
      - {treatment: itraconazole, month: 12}
      - {treatment: terbinafine, month: 12}

  straight:
    title: A straight trend in time
    description: The model that textbooks fit to these data. Its check of curvature fails, which led to the one above.
    observations: visits
    data: toenail.csv
    formula: separation ~ treatment * month + (1 | patient)
    family: binomial
    focus: treatment
