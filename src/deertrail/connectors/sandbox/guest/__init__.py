"""Programs that run in processes of their own. They use the standard library alone, and nothing of the product."""
