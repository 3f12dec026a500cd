title: Two factorial experiments
analyses:
  teeth:
    title: Vitamin C and the growth of teeth
    description: >
      Sixty guinea pigs each had one of three daily doses of vitamin C, as orange juice or as ascorbic acid
      (Crampton, 1947). The response is the length of the odontoblasts, the cells that make teeth grow.
    observations: guinea pigs
    data: teeth.csv
    formula: length ~ supplement * dose
    levels: {dose: [0.5, 1, 2]}
    focus: supplement
    labels: {length: Odontoblast length, supplement: Supplement, dose: Dose}
    units: {length: µm, dose: mg/day}
    fits: {ols: , gibbs: }

  oats:
    title: Nitrogen and the yield of oats
    description: >
      A split-plot field trial (Yates, 1935). Each of six blocks had one plot of each of three varieties, and each
      plot was split in four for the levels of nitrogen. Yields are per sub-plot, of 1/80 acre.
    observations: sub-plots
    data: oats.csv
    formula: yield ~ nitrogen * variety + (1 | block / variety)
    levels: {nitrogen: [0, 0.2, 0.4, 0.6]}
    focus: nitrogen
    labels: {yield: Yield, nitrogen: Nitrogen, variety: Variety, block: Block}
    units: {yield: lb, nitrogen: cwt/acre}
