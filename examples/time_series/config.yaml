title: Autoregression
analyses:
  huron:
    description: The level of Lake Huron in feet, 1875 to 1972 (Brockwell and Davis, 1991).
    data: lake_huron.csv
    formula: level ~ I(year - 1920)
    order_by: year
    ar: 2
    predict: [{year: 1973}, {year: 1974}, {year: 1975}, {year: 1977}, {year: 1980}]

  lynx:
    description: Lynx trapped in Canada, 1821 to 1934 (Campbell and Walker, 1977).
    data: lynx.csv
    formula: log10(trapped) ~ lag(log10(trapped), 1) + lag(log10(trapped), 2)
    order_by: year
    predict: [{year: 1935}, {year: 1936}, {year: 1937}, {year: 1938}, {year: 1939}, {year: 1940}]
    fits: {ols: , noninformative: , gibbs: }
