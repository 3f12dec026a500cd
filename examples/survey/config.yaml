title: Two sample surveys

analyses:
  cholesterol:
    title: High cholesterol in US adults
    description: NHANES 2009–10. High means total cholesterol over 240 mg/dl.
    data: nhanes.csv
    observations: adults
    formula: high_cholesterol ~ sex + age + race
    family: binomial
    focus: sex
    subset: age != "0-19"
    weights: {column: weight, kind: sampling}
    survey: {strata: stratum, cluster: psu}
    reference: {sex: male, race: white}
    labels: {high_cholesterol: high cholesterol, age: age group, race: race or ethnicity}

  schools:
    title: Performance of Californian schools
    description: A sample of 200 schools in 2000, stratified by type.
    data: schools.csv
    observations: schools
    formula: api00 ~ meals + ell + mobility
    focus: meals
    weights: {column: pw, kind: sampling}
    survey: {strata: stype}
    labels:
      api00: performance index
      meals: share on subsidised meals
      ell: share learning English
      mobility: share new to the school
    units: {api00: points, meals: "%", ell: "%", mobility: "%"}
