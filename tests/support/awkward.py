"""Text that breaks a report unless it is treated as text."""

HOSTILE = '</svg><script>document.title="x"</script> #panic("no") $\\frac{a}$ {{ 7*7 }} *b* `c` &amp; \\'
WIDE_NAME = "a_rather_long_name_for_a_measurement_taken_at_the_second_visit"
