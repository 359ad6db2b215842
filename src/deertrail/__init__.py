"""A durable, auditable workflow runtime for AI agents."""
