from collections.abc import Iterable
from functools import partial

from pydantic import Field, PositiveFloat

from deertrail.engine.records import Answer, Question
from deertrail.engine.visit import ControlNode, Visit
from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions import Text, Value
from deertrail.graph.models import Graph, PortName
from deertrail.graph.nodetype import NodeConfig, Problem
from deertrail.graph.results import NodeResult
from deertrail.graph.schemas import Schema
from deertrail.nodes import register

TIMEOUT = "timeout"
TEN_YEARS = 10 * 365 * 24 * 3600


class HumanInputConfig(NodeConfig):
    prompt: Text = Field(default_factory=lambda: Text(""))
    """What the person is asked."""
    form_schema: Schema = Field(default_factory=lambda: Schema({}))
    """The JSON Schema of the answer's `values`."""
    actions: list[PortName] = Field(default_factory=lambda: ["submit"], min_length=1)
    """What the person may choose. Each is a port."""
    attachments: Value | None = None
    """Files to show with the question."""
    assignees: Value | None = None
    """The users, or `group:<name>`s, who alone may answer. By default, whoever started the run."""
    timeout_seconds: PositiveFloat | None = Field(default=None, le=TEN_YEARS)
    """How long to wait for an answer before taking the port `timeout`."""


@register
class HumanInput(ControlNode[HumanInputConfig]):
    """Asks a person, and waits for as long as it takes without holding a worker."""

    type = "human_input"
    title = "Ask a person"
    category = "people"
    config_model = HumanInputConfig
    data_fields = ("action", "values")
    ports_from = "actions"

    def ports(self, config: HumanInputConfig) -> tuple[str, ...]:
        return (*config.actions, TIMEOUT) if config.timeout_seconds else tuple(config.actions)

    def needs_port(self, config: HumanInputConfig) -> bool:
        return len(config.actions) > 1

    def decisions(self, config: HumanInputConfig) -> tuple[str, ...]:
        return tuple(config.actions)

    def check(self, config: HumanInputConfig, graph: Graph) -> Iterable[Problem]:
        if TIMEOUT in config.actions or len(set(config.actions)) < len(config.actions):
            yield Problem(f'Each action needs a name of its own, other than "{TIMEOUT}". Rename it.', ("actions",))

    def launch(self, config: HumanInputConfig, visit: Visit) -> None:
        prompt = config.prompt.text(visit.scope)
        visit.resume({"prompt": prompt})
        visit.ask(partial(_question, config, visit, prompt), partial(_follow, config, visit))


def _question(config: HumanInputConfig, visit: Visit, prompt: str) -> Question:
    attachments = config.attachments.listed(visit.scope) if config.attachments else []
    assignees = config.assignees.listed(visit.scope) if config.assignees else []
    if not all(isinstance(each, dict) and isinstance(each.get("artifactId"), str) for each in attachments):
        raise WorkflowError(Code.TYPE_MISMATCH, "Each attachment must be a file, such as a document node's data.")
    named = all(
        isinstance(each, str) and len(each) <= 190 and each.isprintable() and each.split() == [each]
        for each in assignees
    )
    nobody_found = not assignees and config.assignees is not None and not config.assignees.is_constant
    if nobody_found or not named:
        # Falling back to whoever started the run would let them approve their own request.
        raise WorkflowError(Code.TYPE_MISMATCH, 'assignees must give at least one user id or "group:<name>".')
    return Question(
        "form",
        prompt,
        tuple(config.actions),
        config.form_schema.source,
        tuple(attachments),
        tuple(dict.fromkeys(assignees)),
        config.timeout_seconds,
    )


def _follow(config: HumanInputConfig, visit: Visit, answer: Answer) -> None:
    if answer.action is not None:
        visit.complete(NodeResult({"action": answer.action, "values": answer.values}, ports=(None, answer.action)))
    elif any(link.port == TIMEOUT for link in visit.step.outgoing):
        visit.complete(NodeResult({"action": TIMEOUT, "values": {}}, ports=(TIMEOUT,)))
    else:
        message = f'Nobody answered within {config.timeout_seconds:g} s. Wire the port "{TIMEOUT}" to go on regardless.'
        raise WorkflowError(Code.TIMEOUT, message)
