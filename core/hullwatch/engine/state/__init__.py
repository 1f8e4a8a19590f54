"""What the engine holds in memory. `layout` draws it."""
