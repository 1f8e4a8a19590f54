"""The tables of a forecast hub, as the hubverse lays them out.

`rows` folds each numeric forecast into one row as a file is read. `tasks` names the questions, and
`targets` resolves them. `folders` and `config` read the rest of a hub's folder, and `output`
writes aggregates as a table that the hub would accept.
"""
