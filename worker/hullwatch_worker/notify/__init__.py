"""Deliver alerts to webhooks, at least once.

`policy` decides what a receiver is told, `messages` words it, `sender` posts it, and `journal`
remembers it in Kafka. A `dispatcher` joins those for one receiver and one partition of the alerts,
and hands what is over the hourly limit to the `digest`. `member` runs them all for one receiver,
and `service` is the process.
"""
