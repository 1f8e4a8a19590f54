"""Turn tables of forecasts into an event log. `importing.import_tables` is the way in.

`files` gives rows of text, and `headers` makes a `table` of them, whose columns have `roles`.
`presets` prepare the published layouts, such as those of `hubs`. `kinds` tells forecasts from
questions, and has `wide` tables stacked, so that each row of forecasts names a question and a
forecaster. `shapes` and `numeric` settle the roles that names leave open, and `ignored` stops at a
column that should have had one. `layouts` then reads the estimates, `entries` makes forecasts of
them and `questions` gathers the rest, with `numbers`, `amounts` and `dates` reading the cells.
`events` puts it all in time order. What was understood or left out goes to an `account`.
"""
