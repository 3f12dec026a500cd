title: Salamanders below mountaintop mines
labels:
  count: Salamanders counted
  mined: Mining
  species: Species
  cover: Cover objects
  site: Stream
units: {cover: SDs}
analyses:
  abundance:
    title: Abundance in mined and unmined streams
    description: >
      Salamanders were counted on four visits to each of 23 streams in Kentucky, 11 of them below mountaintop removal
      coal mines (Price and others, 2016). Each visit gave a count for each of seven species or life stages, and
      three in five counts were zero.
    observations: counts
    data: salamanders.csv
    formula: count ~ mined + species + (1 | site)
    family: zero_inflated_negbinomial
    submodels: {zero: ~ mined}
    focus: mined
