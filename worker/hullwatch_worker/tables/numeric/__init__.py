"""Plain sheets that forecast a number.

`columns` finds the columns of quantiles, of ranges and of guesses. `scales` tells a lone column of
amounts from one of probabilities. `rows` reads the forecasts, and `quantities` what is said of
each question: its unit, bounds, thresholds and true value.
"""
