from deertrail.settings.section import Section


class RetentionSettings(Section):
    """How long records are kept."""


class LogSettings(Section):
    """What the log holds."""
