from deertrail.settings.section import Section


class SqlSettings(Section):
    """What sql_read nodes may do."""
