"""One module for each family of Coze's nodes. Importing this registers them all."""

from deertrail.coze.nodes import code, ends, http, kept, models, people, repeat, selector, sql, subworkflow, text

__all__ = ["code", "ends", "http", "kept", "models", "people", "repeat", "selector", "sql", "subworkflow", "text"]
