title: How much heavier are male penguins?
labels: {mass: Body mass, sex: Sex, species: Species}
units: {mass: g}
tables:
  main: [mass]
analyses:
  mass:
    title: Body mass
    description: >
      Adult penguins nesting near Palmer Station, Antarctica, in 2007 to 2009 (Gorman, Williams and Fraser, 2014).
      Birds of unknown sex or mass were left out when the field records were cleaned.
    observations: penguins
    data: clean/penguins.csv
    formula: mass ~ sex * species
    focus: sex
    fits:
      ols:
      gibbs:
