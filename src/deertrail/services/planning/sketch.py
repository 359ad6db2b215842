"""A graph in the making, and the prompts of its agents."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from deertrail.jsontext import Json

INPUT = "request"


class Cast(Protocol):
    """An agent and what it is to do."""

    agent_id: str
    name: str
    task: str


@dataclass(frozen=True)
class Exit:
    """Where an edge can leave from."""

    node_id: str
    port: str | None = None


def as_wording(text: str) -> str:
    """A template that gives exactly this text."""
    return text.replace("{{", '{{ "{{" }}')


def section(tag: str, template: str) -> str:
    """Tags, unlike headings, do not draw the answer into their own language."""
    return f"<{tag}>\n{template}\n</{tag}>"


def answer_of(node_id: str) -> str:
    return f"{{{{ nodes.{node_id}.data.answer }}}}"


@dataclass
class Sketch:
    goal: str
    has_input: bool
    nodes: list[dict[str, Json]] = field(default_factory=list)
    edges: list[dict[str, Json]] = field(default_factory=list)

    def add(self, id: str, type: str, after: Sequence[Exit], name: str = "", **config: Json) -> Exit:
        self.nodes.append({"id": id, "type": type, **({"name": name} if name else {}), "config": config})
        for exit in after:
            self.join(exit, id)
        return Exit(id)

    def join(self, exit: Exit, target: str) -> None:
        self.edges.append(
            {"source": exit.node_id, "target": target, **({"sourcePort": exit.port} if exit.port else {})}
        )

    def ask(self, id: str, role: Cast, after: Sequence[Exit], sections: Sequence[str], **config: Json) -> Exit:
        """Adds an agent, whose prompt is the goal, the run's input, the `sections` and then its own task."""
        parts = [section("workflow_goal", as_wording(self.goal))]
        if self.has_input:
            parts.append(section("input", f"{{{{ inputs.{INPUT} }}}}"))
        prompt = "\n\n".join([*parts, *sections, section("your_task", as_wording(role.task))])
        return self.add(id, "agent", after, role.name, agentId=role.agent_id, promptTemplate=prompt, **config)
