"""What the engine holds in memory. `layout` and `stored_layout` declare it."""
