"""`hullwatch serve`: a JSON API, and the page that is built on it.

`feeds` reads Kafka into the `view`, which holds `questions`, their `trails`, `episodes` of alerts,
`tags` and `removals`, and into the workers' `backlog`. `api` and `stream` answer from the view,
behind the `guard`, in the `shapes` that `openapi` describes. The page is in `static`.
"""
