"""The work behind `send`, `tail`, `replay`, `redrive` and `evaluate`."""
