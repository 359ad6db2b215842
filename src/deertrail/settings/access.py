from deertrail.settings.section import Section


class AuthSettings(Section):
    """How people sign in."""


class EmbedSettings(Section):
    """Which pages may embed the Studio."""

    allowed_origins: list[str] = []
