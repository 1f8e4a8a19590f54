"""Turn tables of forecasts into an event log. `importing.import_tables` is the way in.

`files` gives rows of text, and `headers` makes a `table` of them, whose columns have `roles`.
`kinds` tells forecasts from questions, and has `wide` tables stacked, so that each row of forecasts
names a question and a forecaster. `shapes` settles the roles that names leave open, and `ignored`
stops at a column that should have had one. `layouts` then makes the forecasts and `questions`
gathers the rest, with `numbers` and `dates` reading the cells. `events` puts it all in time order.
What was understood or left out goes to an `account`.
"""
