from deertrail.settings.section import Section


class AgentSettings(Section):
    """Where agents, skills and models are defined."""


class DeerFlowSettings(Section):
    """A DeerFlow installation to work beside."""
