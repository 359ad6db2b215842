"""The database: one module a subject, and the journal."""
