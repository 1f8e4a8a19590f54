"""The worker: the Faust app, and owning, recovering and committing partitions."""
