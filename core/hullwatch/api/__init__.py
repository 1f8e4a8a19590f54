"""The engine for Python programs: dicts and DataFrames in, records and DataFrames out.

`values`, `dicts` and `frames` turn what Python holds into JSON, which `sources` reads as it would
a log. So an event means the same, and meets the same checks, whichever way it comes in.
"""
