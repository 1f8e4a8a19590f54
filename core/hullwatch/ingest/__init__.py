"""From bytes to a batch of events, held as columns."""
