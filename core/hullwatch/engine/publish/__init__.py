"""How the state becomes aggregates and alerts."""
