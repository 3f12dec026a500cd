"""The stated limits on input. docs/config.md lists them for users."""

CONFIG_BYTES = 2_000_000
CONFIG_VALUES = 200_000  # counted with YAML aliases expanded
CONFIG_DEPTH = 20
ANALYSES = 1_000
FITS = 20
BY_LEVELS = 30
EFFECT_LEVELS = 20  # of a factor that has effects, or by which others are given
TABLE_ANALYSES = 62  # Word's 63 columns, less the rows' names

FORMULA_CHARACTERS = 50_000
FORMULA_NESTING = 40
EXPRESSION_DEPTH = 200

COEFFICIENTS = 2_000
FACTOR_LEVELS = 2_000
CLASSES = 50
POLYNOMIAL_DEGREE = 30
LAG = 1_000
AUTOREGRESSIVE_ORDER = 24
BROKEN_STRETCH = 200  # rows on end without as many consecutive periods as the autoregressive order
VISITS = 20  # under an unstructured covariance
GROUP_LEVELS = 100_000
EFFECTS_PER_GROUP = 6
CROSSED_EFFECTS = 2_000  # of all grouping factors but the largest
CROSSED_CELLS = 20_000_000  # the largest factor's effects times those of the others and the coefficients
WEIGHTED_EVENTS = 10_000_000  # that frequencies may give a censored response
PREDICTION_ROWS = 100_000
PREDICTION_CELLS = 20_000_000

FEWEST_SIMULATIONS, SIMULATIONS = 20, 10_000  # data sets at each sample size
SIMULATED_OBSERVATIONS = 100_000  # before the rows are repeated
SIMULATED_COEFFICIENTS = 100  # later ones are fitted, but not followed

FEWEST_IMPUTATIONS, IMPUTATIONS = 5, 500
IMPUTED_LEVELS = 30
IMPUTATION_COLUMNS, IMPUTATION_CELLS = 500, 100_000_000

STORED_NUMBERS = 50_000_000  # draws times parameters, in one fit
PATIENCE_VARIABLE = "BOTHWAYS_PATIENT"  # `verify` sets it to lift the default limit on the time of a slow fit
