from deertrail.settings.section import Section


class SandboxSettings(Section):
    """What code nodes may use."""
