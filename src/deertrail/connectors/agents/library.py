"""The models, agents, skills and MCP servers that one user has on disk: our own, then a DeerFlow installation's."""

import io
import json
import logging
import os
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from dotenv import dotenv_values
from pydantic import TypeAdapter, ValidationError

from deertrail.connectors.agents.backend import ConfigError
from deertrail.connectors.agents.definitions import (
    BUILT_IN,
    LEAD_AGENT,
    Agent,
    Extensions,
    MainConfig,
    Manifest,
    McpServer,
    Skill,
    Switch,
    parse_skill,
)
from deertrail.connectors.agents.files import explain, fill_variables, from_yaml, load
from deertrail.connectors.agents.profiles import Profile, Profiles
from deertrail.errors import suggest
from deertrail.nodes.agent import PLANNER, CallableSkill, SkillInfo
from deertrail.nodes.code import CodeConfig
from deertrail.settings import Settings

log = logging.getLogger(__name__)

T = TypeVar("T")

MANIFESTS = ("manifest.yaml", "manifest.json")

_parse_agent, _parse_config, _parse_manifest = from_yaml(Agent), from_yaml(MainConfig), from_yaml(Manifest)


def _parse_extensions(text: str) -> Extensions:
    return Extensions.model_validate(json.loads(text))


def _parse_switches(text: str) -> dict[str, Switch]:
    return TypeAdapter(dict[str, Switch]).validate_json(text)


def _parse_dotenv(text: str) -> dict[str, str]:
    return {name: value for name, value in dotenv_values(stream=io.StringIO(text)).items() if value is not None}


@dataclass(frozen=True)
class Shelf:
    """Where one installation keeps its files."""

    root: Path
    home: Path
    config: Path
    extensions: Path
    skills: Path
    variables: Mapping[str, str]


def _own_shelf(folder: Path) -> Shelf:
    return Shelf(
        folder, folder, folder / "config.yaml", folder / "extensions_config.json", folder / "skills", os.environ
    )


def _deerflow_shelf(root: Path) -> Shelf:
    variables = ChainMap(os.environ, load(root / ".env", _parse_dotenv) or {})

    def find(variable: str, *usual: str) -> Path:
        if variables.get(variable):
            return root / variables[variable]
        # A checkout is started from `backend/`, so its files are in either place.
        places = [folder / name for name in usual for folder in (root, root / "backend")]
        return next((place for place in places if place.exists()), places[0])

    config = find("DEER_FLOW_CONFIG_PATH", "config.yaml")
    if not (main := load(config, _parse_config)):
        raise ConfigError("DEERTRAIL_DEERFLOW__ROOT holds no config.yaml. Set it to DeerFlow's own folder.")
    skills = root / main.skills.path if main.skills and main.skills.path else find("DEER_FLOW_SKILLS_PATH", "skills")
    extensions = find("DEER_FLOW_EXTENSIONS_CONFIG_PATH", "extensions_config.json", "mcp_config.json")
    return Shelf(root, find("DEER_FLOW_HOME", ".deer-flow"), config, extensions, skills, variables)


def _folders(parent: Path) -> list[Path]:
    try:
        with os.scandir(parent) as entries:
            return sorted(Path(entry) for entry in entries if entry.is_dir() and not entry.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _skill_folders(parent: Path, depth: int = 8) -> Iterator[Path]:
    for folder in _folders(parent):
        if (folder / "SKILL.md").is_file():
            yield folder
        elif depth:
            yield from _skill_folders(folder, depth - 1)


class Library:
    """Reads the disk, so it is used off the event loop. Each request makes its own, so edits apply at once."""

    def __init__(self, settings: Settings, user_id: str) -> None:
        self.settings = settings
        self._user_id = user_id
        self._shelves = [_own_shelf((settings.agents.folder or settings.home).absolute())]
        if settings.deerflow.root:
            self._shelves.append(_deerflow_shelf(settings.deerflow.root.absolute()))

    def _private(self, shelf: Shelf) -> list[Path]:
        """The user's own folder, unless their id could name somebody else's."""
        plain = Path(self._user_id).name == self._user_id and self._user_id.strip(".")
        return [shelf.home / "users" / self._user_id] if plain else []

    @cached_property
    def profiles(self) -> Profiles:
        listed = [
            Profile(entry, shelf.variables)
            for shelf in self._shelves
            for entry in (load(shelf.config, _parse_config) or MainConfig()).models or ()
        ]
        return Profiles(listed, self.settings.model)

    @cached_property
    def _agents(self) -> dict[str, Agent | ConfigError]:
        """A broken definition keeps its name, so that no other agent answers in its place."""
        homes = [home for shelf in self._shelves for home in self._private(shelf)]
        found: dict[str, Agent | ConfigError] = {}
        for home in homes + [shelf.home for shelf in self._shelves]:
            for folder in _folders(home / "agents"):
                try:
                    config, soul = load(folder / "config.yaml", _parse_agent), load(folder / "SOUL.md", str.strip)
                except ConfigError as error:
                    found.setdefault(folder.name.lower(), error)
                    continue
                if config or soul:
                    agent = config or Agent()
                    agent = agent.model_copy(update={"name": agent.name or folder.name, "soul": soul or ""})
                    found.setdefault(agent.name.lower(), agent)
                    found.setdefault(folder.name.lower(), agent)
        found = {**BUILT_IN, **found}
        del found[PLANNER]
        return found

    def agents(self) -> list[Agent]:
        return list({agent.name: agent for agent in _usable(self._agents)}.values())

    def defines(self, id: str) -> bool:
        """Whether a folder defines the agent, even if badly."""
        return self._agents.get(id.lower()) is not BUILT_IN.get(id.lower()) and id.lower() in self._agents

    def agent(self, id: str) -> Agent:
        found = self._agents.get(id.lower()) or (BUILT_IN["assistant"] if id == LEAD_AGENT else None)
        if isinstance(found, Agent):
            return found
        unknown = f'There is no agent "{id[:100]}".{suggest(id, self._agents)}'
        raise ConfigError(found.message if found else unknown, "agentId")

    @cached_property
    def _extensions(self) -> list[tuple[Shelf, Extensions]]:
        return [(shelf, found) for shelf in self._shelves if (found := load(shelf.extensions, _parse_extensions))]

    @cached_property
    def _skills(self) -> dict[str, Skill | ConfigError]:
        found: dict[str, Skill | ConfigError] = {}
        switches = [extensions.skills for _, extensions in self._extensions]
        for shelf in self._shelves:
            own: list[Path] = []
            for private in self._private(shelf):
                own += _skill_folders(private / "skills" / "custom")
                switches.append(load(private / "skills" / "_skill_states.json", _parse_switches) or {})
            shared = [
                folder
                for folder in _skill_folders(shelf.skills)
                if not (own and folder.is_relative_to(shelf.skills / "custom"))
            ]
            for folder in (*own, *shared, *_skill_folders(shelf.home / "integrations" / "skills")):
                try:
                    if text := load(folder / "SKILL.md", parse_skill):
                        found.setdefault(text.name, Skill(text, folder))
                except ConfigError as error:
                    found.setdefault(folder.name, error)
        for name in {name for group in switches for name, switch in group.items() if not switch.enabled} & set(found):
            found[name] = _SwitchedOffError(f'The skill "{name}" is disabled. Enable it, or use another.')
        return found

    def skills(self) -> list[Skill]:
        return _usable(self._skills)

    def skill(self, name: str, *place: str | int) -> Skill:
        found = self._skills.get(name)
        if isinstance(found, Skill):
            return found
        unknown = f'There is no skill "{name[:100]}".{suggest(name, self._skills)}'
        raise ConfigError(found.message if found else unknown, *place)

    def skill_infos(self) -> list[SkillInfo]:
        return [_describe(skill) for skill in self.skills()]

    def callable_skill(self, name: str) -> CallableSkill:
        skill = self.skill(name, "skill")
        if not (manifest := _manifest(skill)):
            raise ConfigError(
                f'The skill "{name}" has no {MANIFESTS[0]}, so it cannot be called. Add one, or use "agent_skill".'
            )
        entry = skill.file(manifest.entry)
        if not entry or (source := load(entry, str)) is None:
            raise ConfigError(f'The entry "{manifest.entry}" of the skill "{name}" is not a file in its folder.')
        code = {"source": source, **manifest.permissions.model_dump()}
        code |= manifest.model_dump(include={"runtime", "dependencies", "timeout_seconds", "idempotent"})
        try:
            return CallableSkill(
                CodeConfig.model_validate(code), skill.folder, manifest.input_schema, manifest.output_schema
            )
        except ValidationError as invalid:
            raise ConfigError(f'The manifest of the skill "{name}" cannot be used: {explain(invalid)}') from None

    def mcp_servers(self, names: list[str] | None) -> dict[str, McpServer]:
        """The enabled servers with those names; None means all."""
        servers: dict[str, McpServer] = {}
        for shelf, extensions in self._extensions if names != [] else ():
            for name, entry in extensions.mcp_servers.items():
                if not entry.enabled or name in servers or (names is not None and name not in names):
                    continue
                fields = fill_variables(entry.model_dump(exclude_none=True), shelf.variables, lambda _: "")
                try:
                    server = McpServer.model_validate({"cwd": str(shelf.root)} | fields)
                except ValidationError as invalid:
                    raise ConfigError(f'The MCP server "{name}" cannot be used: {explain(invalid)}') from None
                if server.command or server.url:
                    servers[name] = server
        if missing := [name for name in names or () if name not in servers]:
            raise ConfigError(f'The agent needs the MCP server "{missing[0]}", which is not set up or is disabled.')
        return servers


class _SwitchedOffError(ConfigError):
    pass


def _usable(found: Mapping[str, T | ConfigError]) -> list[T]:
    for item in found.values():
        if type(item) is ConfigError:
            log.warning(item.message)
    return [item for item in found.values() if not isinstance(item, ConfigError)]


def _manifest(skill: Skill) -> Manifest | None:
    return next(filter(None, (load(skill.folder / name, _parse_manifest) for name in MANIFESTS)), None)


def _describe(skill: Skill) -> SkillInfo:
    try:
        manifest = _manifest(skill)
    except ConfigError as error:
        log.warning(error.message)
        manifest = None
    if not manifest:
        return SkillInfo(skill.name, skill.text.description)
    schemas = manifest.model_dump()
    return SkillInfo(skill.name, skill.text.description, True, schemas["inputSchema"], schemas["outputSchema"])
