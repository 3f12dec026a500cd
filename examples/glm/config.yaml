title: Generalised linear models
analyses:
  menarche:
    description: Girls in Warsaw who had reached menarche, by age (Milicer and Szczotka, 1966).
    data: menarche.csv
    formula: cbind(Menarche, Total - Menarche) ~ Age
    family: binomial
    link: probit
    predict: [{Age: 13}]

  claims:
    description: Car insurance claims for each policyholder (Baxter, Coutts and Ross, 1980).
    data: insurance.csv
    formula: Claims ~ Age + offset(log(Holders))
    family: poisson
    levels: {Age: ["<25", 25-29, 30-35, ">35"]}

  absence:
    description: Days absent from school in New South Wales (Aitkin, 1978).
    data: quine.csv
    formula: Days ~ Eth + Age
    family: negbinomial

  timber:
    description: The volume of felled black cherry trees (Ryan, Joiner and Ryan, 1976).
    data: trees.csv
    formula: Volume ~ log(Girth) + log(Height)
    family: gamma
    predict: [{Girth: 15, Height: 80}]

  endometrial:
    description: All with neovasculation have a high grade, so the data are separated (Heinze and Schemper, 2002).
    data: endometrial.csv
    formula: HG ~ NV + PI + EH
    family: binomial
    fits: {mle: , firth: , bayes: }
