"""Settings, from `deertrail.yaml` in the working folder and from DEERTRAIL_… in the environment, which wins."""

from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, YamlConfigSettingsSource

from deertrail.settings.access import AuthSettings, EmbedSettings
from deertrail.settings.agents import AgentSettings, DeerFlowSettings
from deertrail.settings.http import HttpSettings
from deertrail.settings.limits import Limits
from deertrail.settings.operations import LogSettings, RetentionSettings
from deertrail.settings.sandbox import SandboxSettings
from deertrail.settings.sql import SqlSettings
from deertrail.settings.temporal import TemporalSettings


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DEERTRAIL_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        yaml_file="deertrail.yaml",
        yaml_file_encoding="utf-8-sig",
        extra="forbid",
    )

    home: Path = Path(".deertrail")
    """Holds the SQLite file, artifacts, the generated key, `agents/` and `skills/`."""
    database_url: SecretStr | None = None
    """`sqlite:///…`, `postgresql://…` or `mysql://…`. By default, a SQLite file in the home folder."""
    artifacts_url: str | None = None
    """`s3://bucket/prefix`, reached with the usual AWS_… variables. By default, a folder in the home folder."""
    secret_key: SecretStr | None = None
    """Encrypts stored credentials. By default, a key generated in the home folder."""
    old_secret_keys: list[SecretStr] = []
    """Earlier keys, still able to decrypt while the key is being rotated."""
    lease_seconds: PositiveFloat = 15
    """How long a silent worker keeps its runs."""
    worker_runs: PositiveInt = 256
    """How many runs one worker executes at once."""
    model: str | None = None
    """The model that agents use unless they name another."""
    sensitive_fields: list[str] = []
    """Names of JSON fields to mask in logs, snapshots and previews, besides Authorization, Cookie and their like."""

    limits: Limits = Field(default_factory=Limits)
    sql: SqlSettings = Field(default_factory=SqlSettings)
    http: HttpSettings = Field(default_factory=HttpSettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    agents: AgentSettings = Field(default_factory=AgentSettings)
    deerflow: DeerFlowSettings = Field(default_factory=DeerFlowSettings)
    auth: AuthSettings = Field(default_factory=AuthSettings)
    embed: EmbedSettings = Field(default_factory=EmbedSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)
    temporal: TemporalSettings = Field(default_factory=TemporalSettings)
    log: LogSettings = Field(default_factory=LogSettings)

    @property
    def store_url(self) -> str:
        """The address of the product's own database."""
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.home.resolve() / 'deertrail.db'}"

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, YamlConfigSettingsSource(settings_cls)
