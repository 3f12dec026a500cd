title: Analysis of variance and covariance
analyses:
  looms:
    description: Breaks in a length of yarn, for two wools at three tensions (Tippett, 1950).
    data: warpbreaks.csv
    formula: log(breaks) ~ wool * tension
    levels: {tension: [L, M, H]}
    fits: {ols: , gibbs: }

  anorexia:
    description: Weight after two therapies or none, adjusted for weight before (Hand and others, 1993).
    data: anorexia.csv
    formula: Postwt ~ Prewt + Treat
    reference: {Treat: Cont}
    contrasts:
      either therapy against none: {"Treat[CBT]": 0.5, "Treat[FT]": 0.5}
    predict: [{Prewt: 82, Treat: Cont}, {Prewt: 82, Treat: FT}]
    fits: {ols: , conjugate: , gibbs: }
