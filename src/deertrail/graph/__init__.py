"""The graph format: models, expressions, conditions, validation and hashing. Nothing here does I/O."""
