"""Claims runs by lease and executes them."""
