from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A group of settings, such as `limits:` in deertrail.yaml or DEERTRAIL_LIMITS__… in the environment."""

    model_config = ConfigDict(extra="forbid", defer_build=True)
