from deertrail.settings.section import Section


class HttpSettings(Section):
    """What http nodes may do."""
