"""Forecasts of a number. `docs/numeric.md` gives the method."""
