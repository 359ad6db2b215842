"""Use cases, each with its permission check and its audit record."""
