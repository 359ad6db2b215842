"""One attempt's thread on the Gateway: starting a run, following it, and judging how it ended."""

import asyncio
import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from uuid import uuid4

from deertrail import jsontext
from deertrail.connectors.agents import wire
from deertrail.connectors.agents.backend import Attempt, Content, cut_off, failure
from deertrail.connectors.agents.gateway_api import GatewayApi, not_a_gateway
from deertrail.connectors.agents.gateway_relay import Relay, broke_off, text_of
from deertrail.connectors.agents.prices import Tariff
from deertrail.connectors.agents.providers import finish_reason
from deertrail.engine.nodes import File
from deertrail.errors import Code, NoAnswerError, WorkflowError, over_limit
from deertrail.jsontext import Json
from deertrail.settings.agents import DeerFlowSettings

log = logging.getLogger(__name__)

_OUTPUTS = PurePosixPath("/mnt/user-data/outputs")
_COMMANDS = {"bootstrap", "goal", "help", "memory", "models", "new", "status"}
_SKILL_REFUSAL = re.compile(r"Skill `/[a-z0-9-]+` ")
_PRESENT = "Present each file that you write to the outputs folder with present_files."
_GOING = ("pending", "running")


@dataclass(frozen=True)
class Target:
    assistant: str
    role: str
    """The instructions of a built-in agent, which the lead agent takes on."""
    model: str | None
    """None if the Gateway does not tell."""
    tariff: Tariff | None


class Thread:
    def __init__(self, api: GatewayApi, attempt: Attempt, target: Target, settings: DeerFlowSettings) -> None:
        self._api, self._attempt, self._target, self._settings = api, attempt, target, settings
        self._id = str(uuid4())
        self._path = f"threads/{self._id}"
        self._run_path: str | None = None
        """Of the run that may still be going."""
        self._presented: list[str] = []
        self._earlier: set[str] = set()
        """The ids of the messages that were in the thread before the present question."""
        self._asked = False

    async def create(self) -> None:
        work = self._attempt.work
        origin = {"workflow_run_id": work.frame.run["id"], "workflow_node": work.path}
        await self._api.json("POST", "threads", {"thread_id": self._id, "metadata": origin})
        self._attempt.metadata |= {"model": self._target.model, "backend": "deerflow", "threadId": self._id}

    async def ask(self, content: Content) -> str:
        relay = Relay(self._attempt, self._target.tariff, self._api.scrubber)
        try:
            error = await self._follow(content, relay)
            run = await self._outcome()
            messages = await self._read_state()
            self._earlier.update(message.get("id") for message in messages)
            await relay.catch_up(messages, run)
            return relay.finish(self._answer(messages, run, error, relay))
        except asyncio.CancelledError:
            with suppress(WorkflowError):
                relay.count_unreported()
            raise
        except WorkflowError as error:
            if error.retryable:
                await self._doubt(error, relay)
            raise
        except (LookupError, TypeError, AttributeError, ValueError):
            raise not_a_gateway() from None

    async def save_files(self) -> None:
        work = self._attempt.work
        room = work.limits.max_artifact_bytes
        for path in map(PurePosixPath, dict.fromkeys(self._presented)):
            if ".." in path.parts or not path.is_relative_to(_OUTPUTS):
                raise failure(f"The agent presented {path}, which is not in its outputs folder.")
            async with self._api.open("GET", f"{self._path}/artifacts{path}", params={"download": "true"}) as response:
                content = await wire.read_up_to(response, room)
            if (room := room - len(content)) < 0:
                raise work.limits.exceeded("max_artifact_bytes", "The agent's files have more bytes")
            await work.save_file(File(path.name, response.content_type, content))
            self._attempt.made_files = True

    async def close(self) -> None:
        try:
            await self._stop()
            if not self._settings.keep_threads:
                await self._api.json("DELETE", self._path)
        except WorkflowError as error:
            if error.details.get("status") != 404:
                log.warning("The thread %s is left on the DeerFlow Gateway. %s", self._id, error.message)

    async def _read_state(self) -> list[Json]:
        """Notes the presented files, and returns the messages since the present question was put."""
        state = (await self._api.json("GET", f"{self._path}/state"))["values"]
        self._presented = state.get("artifacts") or []
        return [message for message in state.get("messages", ()) if message.get("id") not in self._earlier]

    async def _stop(self) -> None:
        """Closing the stream cancels a run too, except between a gap and the next join."""
        if self._run_path:
            try:
                async with self._api.open("POST", f"{self._run_path}/cancel", params={"wait": "true"}):
                    self._run_path = None
            except WorkflowError as error:
                if error.details.get("status") != 409:  # It had ended already.
                    raise

    async def _doubt(self, error: WorkflowError, relay: Relay) -> None:
        """The Gateway runs tools without asking us. Before another attempt, find out whether it has begun one."""
        try:
            await self._stop()
            await relay.note_tools(await self._read_state())
        except (WorkflowError, LookupError, TypeError):
            if self._run_path or relay.has_heard:
                await self._attempt.work.begin_effect()
                raise NoAnswerError(Code.AGENT_FAILED, f"{error.message} The agent may have run tools.") from None
        finally:
            relay.count_unreported()

    def _request(self, content: Content) -> Json:
        task = self._attempt.task
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        text = self._worded(blocks[0]["text"])
        question = {"role": "user", "content": [{"type": "text", "text": text}, *blocks[1:]] if blocks[1:] else text}
        before: list[Json] = []
        if not self._asked:
            system = "\n\n".join(filter(None, (self._target.role, _PRESENT, *self._attempt.instructions)))
            before = [
                message | {"id": str(uuid4())} for message in ({"role": "system", "content": system}, *task.history)
            ]
            self._earlier.update(message["id"] for message in before)
        self._asked = True
        model = task.model or (self._target.model if self._target.tariff else None)
        return {
            "assistant_id": self._target.assistant,
            "input": {"messages": [*before, question]},
            "stream_mode": ["messages-tuple", "custom"],
            "context": {"non_interactive": True} | ({"model_name": model} if model else {}),
            "config": {"recursion_limit": self._settings.recursion_limit},
            "on_disconnect": "cancel",
        }

    def _worded(self, prompt: str) -> str:
        """A leading `/name` activates a skill: one a message, and never by accident."""
        skills = self._attempt.task.skills
        first = next((skill for skill in skills if skill not in _COMMANDS), None)
        if rest := [skill for skill in skills if skill != first]:
            prompt = f"Also read and follow these skills: {', '.join(rest)}.\n\n{prompt}"
            self._attempt.warn("DeerFlow activates one skill a message, so the agent was asked to read the others.")
        if first:
            return f"/{first} {prompt}"
        return f"Task:\n{prompt}" if prompt.lstrip().startswith("/") else prompt

    async def _follow(self, content: Content, relay: Relay) -> Json:
        """Relays the run to its end, joining it again after each gap. Returns its `error` frame, if it had one."""
        call = self._api.open("POST", f"{self._path}/runs/stream", json=self._request(content))
        error = None
        while True:
            gap = None
            async with call as response:
                if location := response.headers.get("Content-Location"):
                    self._run_path = f"{self._path}/runs/{PurePosixPath(location).name}"
                async for batch in wire.events(response, self._attempt.work.limits.max_result_bytes):
                    for event, text in batch:
                        data = jsontext.parse(text)
                        if event == b"end":
                            return error
                        if event in (b"metadata", b"gap"):
                            self._run_path = f"{self._path}/runs/{data['run_id']}"
                        gap, error = data if event == b"gap" else gap, data if event == b"error" else error
                        await relay.hear(event, data)
            if not gap:
                raise failure("The DeerFlow Gateway hung up before the agent had finished.", retryable=True)
            await relay.note_tools(await self._read_state())
            call = self._api.open("GET", f"{self._run_path}/join", {"Last-Event-ID": gap["latest_available_event_id"]})

    async def _outcome(self) -> Json:
        """The run's record, which may be written a moment after its stream ends."""
        if not self._run_path:
            raise not_a_gateway()
        while (run := await self._api.json("GET", self._run_path))["status"] in _GOING:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        self._run_path = None
        return run

    def _answer(self, messages: list[Json], run: Json, error: Json, relay: Relay) -> Json:
        """The last AI message, unless it only looks like an answer."""
        last = next((message for message in reversed(messages) if message["type"] in ("ai", "tool")), None)
        if error:
            raise self._error_frame(error)
        flags = relay.fallback or (last or {}).get("additional_kwargs") or {}
        if flags.get("deerflow_error_fallback"):
            # Not retryable: the Gateway has tried again already where that could help.
            cause = wire.brief(flags.get("error_detail") or flags.get("error_reason"), self._api.scrubber)
            details = {"reason": flags.get("error_reason")}
            raise WorkflowError(Code.AGENT_FAILED, f"The Gateway's model failed: {cause}.", details=details)
        if run.get("stop_reason") == "model_length_capped":
            raise cut_off()
        if run.get("stop_reason"):
            raise failure(f'The Gateway stopped the agent before it had finished ("{run["stop_reason"]}").')
        if run["status"] != "success":
            hint = " It does so when the agent writes an output file and does not present it." * relay.used_tools
            raise failure(f'The Gateway ended the run as "{run["status"]}", and gave no reason.{hint}')
        if last and last["type"] == "tool" and last.get("name") == "ask_clarification":
            raise failure(
                "The agent asked a question, which nobody can answer in a workflow. Make the prompt complete."
            )
        if not last or last["type"] != "ai":
            raise failure("The Gateway's run ended without an answer.")
        if _SKILL_REFUSAL.match(text_of(last)) and not (last.get("usage_metadata") or relay.has_streamed(last)):
            raise failure(f"The Gateway refused the skill: {wire.brief(text_of(last), self._api.scrubber)}.")
        if not (last.get("usage_metadata") or finish_reason(last.get("response_metadata") or {})):
            # The Gateway takes a model stream that closes early, but cleanly, for a whole reply.
            raise broke_off()
        return last

    def _error_frame(self, error: Json) -> WorkflowError:
        if error.get("name") == "GraphRecursionError":
            setting = "DEERTRAIL_DEERFLOW__RECURSION_LIMIT, and capped by the Gateway's max_recursion_limit"
            return over_limit("The agent took more steps", self._settings.recursion_limit, setting)
        if error.get("name") == "FileNotFoundError":  # Its message is a path on the Gateway's machine.
            user = self._attempt.work.frame.run["userId"]
            return failure(
                f'The Gateway has no agent "{self._target.assistant}" for "{user}". Share it with all users.'
            )
        return failure(f"The Gateway's run failed with {error.get('name')}: {wire.brief(error, self._api.scrubber)}.")
