"""The paper's analysis of an event log, beside its generated twin.

`replayed` drives the engine, `journal` asks it about earlier days, and `twin` makes the twin.
`runs` and `study` turn each log into columns, every module in `sections` turns those into `blocks`
and data, and `document` makes those a page and JSON.
"""
