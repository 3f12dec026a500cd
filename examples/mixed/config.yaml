title: Linear mixed models
analyses:
  sleep:
    description: Reaction times over days of restricted sleep (Belenky and others, 2003).
    data: sleepstudy.csv
    formula: Reaction ~ Days + (Days | Subject)
    group_effects: true
    predict:
      - {Days: 9, Subject: 308}
      - {Days: 9, Subject: someone new}
      - {Days: 9}

  pastes:
    description: The strength of a chemical paste, from casks within batches (Davies and Goldsmith, 1972).
    data: pastes.csv
    formula: strength ~ 1 + (1 | batch/cask)

  penicillin:
    description: Six samples of penicillin, each assayed on 24 plates (Davies and Goldsmith, 1972).
    data: penicillin.csv
    formula: diameter ~ 1 + (1 | plate) + (1 | sample)

  dyestuff:
    description: Yields that Box and Tiao (1973) simulated, in which batches differ less than chance would have it.
    data: dyestuff2.csv
    formula: Yield ~ 1 + (1 | Batch)
