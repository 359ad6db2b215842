"""The tools of one attempt: which are offered, and how a call is run and reported."""

import asyncio
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from deertrail import jsontext
from deertrail.connectors.agents.backend import Attempt, ConfigError
from deertrail.connectors.agents.chat import ToolCall
from deertrail.connectors.agents.definitions import Skill
from deertrail.connectors.agents.tool import Tool, ToolError, summary
from deertrail.connectors.agents.workspace import Workspace
from deertrail.errors import WorkflowError, suggest
from deertrail.jsontext import Json
from deertrail.settings.agents import AgentSettings

_GROUPS = {"read_file": {"file:read"}, "write_file": {"file:write"}, "run_python": {"code", "bash"}}
_ALSO_KNOWN_AS = {"run_python": ("bash",)}
_AT_ONCE = 8


class Toolbox:
    def __init__(self, attempt: Attempt, settings: AgentSettings, loaded: list[Skill], others: list[Skill]) -> None:
        self._attempt, self._settings = attempt, settings
        self._has_skills = bool(loaded or others)
        self._workspace = Workspace(attempt, loaded, others)
        self._tools: dict[str, Tool] = {}

    def add_own(self, groups: Sequence[str] | None) -> None:
        self.add(
            tool
            for tool in self._workspace.tools()
            if groups is None or _GROUPS[tool.name] & set(groups) or self._is_kept(tool.name)
        )

    def add(self, tools: Iterable[Tool]) -> None:
        for tool in tools:
            if self._tools.setdefault(tool.name, tool) is not tool:
                raise ConfigError(f'Two tools are named "{tool.name}". Turn on "tool_name_prefix" for its MCP server.')

    def offered(self) -> list[Json]:
        return [tool.spec for tool in self._allowed().values()]

    async def run(self, calls: Sequence[ToolCall]) -> list[str]:
        """What to tell the model about each call."""
        if len(calls) == 1 or not all(call.name in self._tools and self._tools[call.name].concurrent for call in calls):
            return [await self._call(call) for call in calls]
        slots = asyncio.Semaphore(_AT_ONCE)

        async def in_turn(call: ToolCall) -> str:
            async with slots:
                return await self._call(call)

        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(in_turn(call)) for call in calls]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [task.result() for task in tasks]

    async def save_files(self) -> None:
        for file in self._workspace.files.values():
            await self._attempt.work.save_file(file)
            self._attempt.made_files = True

    def _is_kept(self, name: str) -> bool:
        """A skill is of no use without its files."""
        return name == "read_file" and self._has_skills

    def _allowed(self) -> dict[str, Tool]:
        """Skills that declare `allowed-tools` narrow the tools to the union of their lists."""
        lists = [skill.text.allowed_tools for skill in self._workspace.active if skill.text.allowed_tools is not None]
        if not lists:
            return self._tools
        patterns = [pattern for listed in lists for pattern in listed]
        return {
            name: tool
            for name, tool in self._tools.items()
            if self._is_kept(name)
            or any(
                fnmatchcase(known, pattern) for known in (name, *_ALSO_KNOWN_AS.get(name, ())) for pattern in patterns
            )
        }

    async def _call(self, call: ToolCall) -> str:
        work = self._attempt.work
        work.tool_started(call.id, call.name, summary(call.arguments))
        try:
            status, result = "success", await self._invoke(call)
        except ToolError as error:
            status, result = "error", str(error)
        except WorkflowError as error:
            work.tool_finished(call.id, call.name, "error", error.message)
            raise
        work.tool_finished(call.id, call.name, status, summary(result))
        limit = self._settings.max_tool_result_chars
        if len(result) > limit:
            self._attempt.warn(f'A result of "{call.name}" was cut short (DEERTRAIL_AGENTS__MAX_TOOL_RESULT_CHARS).')
            result = f"{result[:limit]}\n[Cut here: {len(result) - limit:,} more characters are not shown.]"
        return jsontext.clean_text(f"Error: {result}" if status == "error" else result or "(no output)")

    async def _invoke(self, call: ToolCall) -> str:
        allowed = self._allowed()
        if call.name not in allowed:
            raise ToolError(f'The tool "{call.name[:100]}" is not available.{suggest(call.name, allowed)}')
        try:
            arguments = jsontext.parse(call.arguments)
        except ValueError as error:
            raise ToolError(f"The arguments are not JSON: {error}.") from None
        if not isinstance(arguments, dict):
            raise ToolError("The arguments should be a JSON object.")
        return await allowed[call.name].run(arguments, self._attempt.work.begin_effect)
