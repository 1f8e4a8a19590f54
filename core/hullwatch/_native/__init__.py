"""What compiled code stands on. Nothing else in the project imports Numba."""
