title: What makes white wine taste bitter?
labels:
  rating: Bitterness
  temp: Temperature
  contact: Skin contact
  judge: Judge
tables:
  main: [judges, pooled]
analyses:
  judges:
    title: Allowing for the judges
    description: >
      Grapes were crushed cold or warm, with or without contact between juice and skins. Nine judges each rated two
      bottles from each of the four conditions, from 1 (least bitter) to 5 (most bitter) (Randall, 1989).
    observations: ratings
    data: wine.csv
    formula: rating ~ temp + contact + (1 | judge)
    family: ordinal
    focus: temp

  pooled:
    title: Pooling the judges
    description: >
      The same ratings, taken as independent. Differences between the judges then count as noise, so the odds ratios
      are nearer to 1.
    observations: ratings
    data: wine.csv
    formula: rating ~ temp + contact
    family: ordinal
    focus: temp
    predict: [{temp: warm, contact: "yes"}]
