title: Computerised therapy for depression
labels:
  bdi: Depression score
  treatment: Treatment
  month: Month
  baseline: Score before treatment
  drug: Antidepressants
  length: Length of episode
  patient: Patient
units: {bdi: points, baseline: points}
analyses:
  primary:
    title: Depression over eight months
    description: >
      Patients in primary care were randomised to usual care or to Beat the Blues, a cognitive behavioural therapy
      given by computer (Proudfoot and others, 2003). The Beck Depression Inventory, on which lower is better, was
      taken before treatment and after 2, 3, 5 and 8 months. About half of these 100 patients dropped out.
    observations: visits
    data: beat_the_blues.csv
    formula: bdi ~ treatment * month + baseline + drug + length
    levels: {month: [2, 3, 5, 8]}
    reference: {treatment: Usual care}
    series_by: patient
    order_by: month
    covariance: unstructured
    focus: treatment
    predict:
      - {treatment: Usual care, month: 8, baseline: 23, drug: "No", length: Over 6 months}
      - {treatment: Beat the Blues, month: 8, baseline: 23, drug: "No", length: Over 6 months}
