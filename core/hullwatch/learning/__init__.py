"""What resolutions teach. `docs/learning.md` gives the method.

All of it is kept as `sums` of whole numbers. `skill` and `consensus` turn those into weights, and
`evidence` into an alert's level and the regime. `findings` reads them out for people. Forecasters'
own scores are sums too, held in `pairs` and read by `ranking`. `board` adds all of it up across
partitions. The engine's side is `lessons` and `scorekeeping`, in `engine.apply`.
"""
