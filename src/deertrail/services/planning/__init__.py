"""The planner: a model picks agents and strategies, and the server builds the graphs."""
