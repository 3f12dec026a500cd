title: Progabide for partial seizures
labels:
  seizures: Seizures
  treatment: Treatment
  baseline: Seizures before the trial
  age: Age
units: {age: years}
analyses:
  primary:
    title: Seizures in eight weeks of treatment
    description: >
      Patients with epilepsy were randomised to progabide or placebo, on top of their usual treatment (Leppik and
      others, 1987; Thall and Vail, 1990). Seizures were counted for eight weeks before randomisation, and for eight
      weeks after it.
    observations: patients
    data: progabide.csv
    formula: seizures ~ treatment + log(baseline) + age
    family: negbinomial
    reference: {treatment: Placebo}
    focus: treatment

  sensitivity:
    title: Without the patient with the most seizures
    description: >
      One patient on progabide had 302 seizures during the trial, over twice as many as anyone else.
      This analysis leaves that patient out, to show how much the result depends on one person.
    observations: patients
    data: progabide.csv
    formula: seizures ~ treatment + log(baseline) + age
    family: negbinomial
    reference: {treatment: Placebo}
    subset: patient != 49
    focus: treatment
tables:
  efficacy: [primary, sensitivity]
