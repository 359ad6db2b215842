"""What the model is asked, and what it may reply."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError
from deertrail.graph.expressions.syntax import shorten
from deertrail.graph.strict import complaints, spell
from deertrail.nodes.agent import AgentInfo, Message
from deertrail.services.planning.strategies import MOST_ROLES, STRATEGIES
from deertrail.store.planning import Turn

REMEMBERED_MESSAGES = 20
DESCRIPTION_CHARS = 500

Line = Annotated[str, Field(min_length=1, max_length=200)]
Paragraph = Annotated[str, Field(min_length=1, max_length=10_000)]

_FORMAT = """\
The user describes a workflow that they want. Propose 2 or 3 plans for it that differ in strategy, agents or \
approval, the best first. A later message asks for a change: reply with the whole object again.

Reply with one JSON object and nothing else:
{"language": "the user's language, as a code such as en or zh",
 "goal": "what the workflow is for, with every requirement on the result that the user gave",
 "input": "a short label for the one text that changes from run to run, such as Topic; null if there is none",
 "plans": [{"strategy": "a strategy's name",
            "title": "a few words",
            "rationale": "a sentence on when this plan is the right one",
            "approval": false,
            "roles": [{"agentId": "an agent's id", "name": "a few words", "task": "what this agent is to do"}]}]}

Set "approval" to true where a person should approve the result before it is given out; that needs no role. \
An agent may have several roles. Copy each agentId and strategy exactly from the lists below. \
Write all other text in the user's language."""


class _Said(BaseModel):
    """Keys that were not asked for are dropped, so the model cannot configure a node."""

    model_config = ConfigDict(alias_generator=to_camel, serialize_by_alias=True, str_strip_whitespace=True)


class Role(_Said):
    agent_id: Line
    name: Annotated[str, Field(max_length=200)] = ""
    task: Paragraph


class Plan(_Said):
    strategy: Line
    title: Line
    rationale: Annotated[str, Field(max_length=10_000)] = ""
    approval: bool = False
    roles: list[Role] = Field(max_length=MOST_ROLES)


class Choice(_Said):
    language: Line = "en"
    goal: Paragraph
    input: Annotated[str, Field(max_length=200)] | None = None
    plans: list[Plan] = Field(min_length=1)


def conversation(agents: Sequence[AgentInfo], earlier: Sequence[Turn], message: str) -> list[Message]:
    """Of the earlier replies only the last is shown, since each one replaces the one before."""
    strategies = [
        {"name": name, "description": each.description, "fewestRoles": each.fewest_roles, "mostRoles": MOST_ROLES}
        for name, each in STRATEGIES.items()
    ]
    catalogue = [
        {"id": each.id, "name": each.name, "description": each.description[:DESCRIPTION_CHARS]} for each in agents
    ]
    lists = [
        "\n".join([heading, *map(jsontext.dumps, entries)])
        for heading, entries in (("Strategies:", strategies), ("Agents:", catalogue))
    ]
    messages = [("system", "\n\n".join([_FORMAT, *lists]))]
    if earlier:
        remembered = [earlier[0], *earlier[1:][1 - REMEMBERED_MESSAGES :]]
        messages.append(("user", "\n\n".join(turn.message for turn in remembered)))
        messages.append(("assistant", jsontext.dumps(earlier[-1].choice)))
    return [{"role": role, "content": content} for role, content in (*messages, ("user", message))]


def read_choice(reply: str, agents: Sequence[AgentInfo]) -> Choice:
    """The reply's object may have a fence or a remark around it."""
    try:
        choice = Choice.model_validate(jsontext.parse(reply[reply.index("{") : reply.rindex("}") + 1]))
    except ValidationError as invalid:
        place, complaint = next(complaints(invalid))
        raise _unusable(f"At {spell(place)}: {complaint}") from None
    except ValueError:
        raise _unusable(f'It is not a JSON object: "{shorten(reply.strip())}".') from None
    for fault in _faults(choice, {agent.id for agent in agents}):
        raise _unusable(fault)
    return choice


def _faults(choice: Choice, agent_ids: set[str]) -> Iterator[str]:
    for plan in choice.plans:
        for role in plan.roles:
            if role.agent_id not in agent_ids:
                yield f'It names the agent "{role.agent_id}", which is not one that you may use.'
        if (strategy := STRATEGIES.get(plan.strategy)) is None:
            yield f'It names the strategy "{plan.strategy}", which does not exist.'
        elif len(plan.roles) < strategy.fewest_roles:
            yield f'The strategy "{plan.strategy}" needs {strategy.fewest_roles} or more roles, not {len(plan.roles)}.'


def _unusable(why: str) -> WorkflowError:
    message = f"The planner's reply cannot be used. {why} Ask again, or describe the workflow in other words."
    return WorkflowError(Code.AGENT_FAILED, message, retryable=True)
