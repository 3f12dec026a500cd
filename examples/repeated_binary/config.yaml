title: Two oral treatments for toenail infection
labels:
  separation: Nail separation
  treatment: Treatment
  month: Follow-up
  patient: Patient
units: {month: months}
analyses:
  toenail:
    title: Nail separation over a year
    description: >
      A randomised trial of terbinafine against itraconazole, with up to seven visits for each patient (De Backer and
      others, 1998). The outcome is moderate or severe separation of the nail from its bed. This is the model
      that textbooks fit, with a straight trend in the log odds.
    observations: visits
    data: toenail.csv
    formula: separation ~ treatment * month + (1 | patient)
    family: binomial
    focus: treatment
    hypotheses:
      faster: "`treatment[terbinafine]:month` < 0"
    predict:
      - {treatment: itraconazole, month: 12}
      - {treatment: terbinafine, month: 12}
