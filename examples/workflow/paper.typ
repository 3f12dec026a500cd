#import "results.typ": result, result-table

#set document(title: "How much heavier are male penguins?", date: none)
#set page(numbering: "1")
#set par(justify: true)
#show figure.where(kind: table): set figure.caption(position: top)

#let difference(fit, ..options) = result("mass", fit, "effect(sex: Male vs Female)", ..options)
#let within(species) = result("mass", "ols", "effect(sex: Male vs Female | species = " + species + ")")

#title()

= Data and methods

Gorman, Williams and Fraser (2014) weighed adult Adélie, chinstrap and gentoo penguins at their nests near Palmer
Station, Antarctica, in 2007 to 2009, and found their sex from blood samples. We left out the birds of unknown sex or
mass, and kept #result("mass", "ols", "n") records. We regressed body mass on sex, species and their interaction, by
least squares and by Gibbs sampling under a weakly informative prior.

= Results

On average, males were #difference("ols", field: "estimate") g heavier than females of their species (95% confidence
interval #difference("ols", field: "interval")). The Bayesian estimate was #difference("gibbs", field: "estimate") g
(95% credible interval #difference("gibbs", field: "interval")). The difference in grams was #within("Gentoo") among
gentoos, #within("Adélie") among Adélies and #within("Chinstrap") among chinstraps (@means, @main).

The model takes the records as independent, although mates share a nest and a bird may have been weighed in more than
one season. The intervals make no allowance for that.

#figure(
  image("reports/figures/mass--interaction.svg"),
  caption: [Mean body mass by species and sex, with 95% intervals.],
) <means>

#result-table("main") <main>

= Reference

Gorman, K. B., Williams, T. D., Fraser, W. R. (2014). Ecological sexual dimorphism and environmental variability within
a community of Antarctic penguins (genus _Pygoscelis_). _PLoS ONE_, 9(3), e90081. doi:10.1371/journal.pone.0090081
