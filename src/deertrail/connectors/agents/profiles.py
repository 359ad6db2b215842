"""Models, as `models` in DeerFlow's config.yaml describes them, or as the OPENAI_… variables do."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from deertrail.connectors.agents.backend import ConfigError
from deertrail.connectors.agents.definitions import Agent
from deertrail.connectors.agents.files import fill_variables
from deertrail.errors import suggest

OPENAI = "langchain_openai:ChatOpenAI"

NO_MODEL = (
    "No model is set. Set DEERTRAIL_MODEL to a model's name, OPENAI_API_KEY to its key and, unless it is OpenAI's, "
    "OPENAI_BASE_URL to its server (such as http://localhost:11434/v1). Then restart deertrail."
)

_STARTS_THINKING = re.compile(r"deepseek.?r1|qwq|qwen.*thinking", re.IGNORECASE)
_LABELS = {"name", "use", "display_name", "description", "context_window", "pricing", "starts_thinking"}
_ABOUT_THE_MODEL = {
    *("supports_thinking", "supports_reasoning_effort", "supports_vision"),
    *("thinking", "when_thinking_enabled", "when_thinking_disabled"),
}


@dataclass(frozen=True)
class Profile:
    """One entry of `models`."""

    entry: Mapping[str, Any]
    variables: Mapping[str, str]

    def __post_init__(self) -> None:
        if not (self.entry.get("name") or self.entry.get("model")):
            raise ConfigError('Each entry of "models" in config.yaml needs a "name" and a "model".', "model")

    @property
    def name(self) -> str:
        return str(self.entry.get("name") or self.entry["model"])

    @property
    def display_name(self) -> str:
        return str(self.entry.get("display_name") or self.name)

    @property
    def use(self) -> str:
        return str(self.entry.get("use") or OPENAI)

    @property
    def starts_thinking(self) -> bool:
        """Whether a reply may open in the middle of reasoning, because the chat template wrote the `<think>`."""
        if (stated := self.get("starts_thinking")) is not None:
            return bool(stated)
        return bool(_STARTS_THINKING.search(str(self.get("model") or self.name)))

    def get(self, key: str) -> Any:
        return fill_variables(self.entry.get(key), self.variables, lambda _: "")

    def options(self, agent: Agent, *, thinking: bool) -> dict[str, Any]:
        """What DeerFlow would hand to the model's class for this agent."""
        entry = {key: value for key, value in self.entry.items() if value is not None and key not in _LABELS}
        entry = fill_variables(entry, self.variables, self._missing)
        options = {"model": self.name} | {key: value for key, value in entry.items() if key not in _ABOUT_THE_MODEL}
        if agent.model_settings:
            options |= agent.model_settings.model_dump(exclude_none=True)
        if agent.reasoning_effort:
            options["reasoning_effort"] = agent.reasoning_effort
        try:
            thinks = thinking and agent.thinking_enabled is not False and entry.get("supports_thinking")
            options |= _thinking_on(entry) if thinks else _thinking_off(entry)
        except (TypeError, AttributeError):
            raise ConfigError(f'The thinking keys of the model "{self.name}" should each hold an object.') from None
        if not entry.get("supports_reasoning_effort"):
            options.pop("reasoning_effort", None)
        return options

    def _missing(self, variable: str) -> NoReturn:
        raise ConfigError(f'The model "{self.name}" needs the environment variable {variable}. Set it.', "model")


def _thinking_on(entry: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {**entry.get("when_thinking_enabled", {})}
    if "thinking" in entry:
        options["thinking"] = options.get("thinking", {}) | entry["thinking"]
    return options


def _thinking_off(entry: dict[str, Any]) -> dict[str, Any]:
    """Unless the entry says how, each switch that turns thinking on is set the other way."""
    if "when_thinking_disabled" in entry:
        return {**entry["when_thinking_disabled"]}
    on = _thinking_on(entry)
    on_body, body = on.get("extra_body", {}), entry.get("extra_body", {})
    if "thinking" in on_body:
        return {"extra_body": body | {"thinking": {"type": "disabled"}}, "reasoning_effort": "minimal"}
    if switches := {"thinking", "enable_thinking"} & on_body.get("chat_template_kwargs", {}).keys():
        template = body.get("chat_template_kwargs", {}) | dict.fromkeys(sorted(switches), False)
        return {"extra_body": body | {"chat_template_kwargs": template}}
    return {"thinking": {"type": "disabled"}} if "thinking" in on else {}


class Profiles:
    """The first is the default. Without a list, any name is taken for a model of the OPENAI_… server."""

    def __init__(self, listed: Sequence[Profile], default: str | None) -> None:
        self._any_name = not listed
        self._by_name: dict[str, Profile] = {}
        if default:
            chosen = next((profile for profile in listed if profile.name == default), None)
            listed = [chosen or _from_environment(default), *listed]
        for profile in listed:
            self._by_name.setdefault(profile.name, profile)

    def all(self) -> list[Profile]:
        return list(self._by_name.values())

    def find(self, name: str | None) -> Profile | None:
        """None if no model is set up at all."""
        if not name:
            return next(iter(self._by_name.values()), None)
        if name in self._by_name:
            return self._by_name[name]
        if not self._any_name:
            raise ConfigError(f'There is no model "{name[:100]}".{suggest(name, self._by_name)}', "model")
        has_server = self._by_name or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_KEY")
        return _from_environment(name) if has_server else None


def _from_environment(name: str) -> Profile:
    return Profile({"name": name}, {})
