"""The loop of tools and model, on LangGraph. Compiled once, with no checkpoints: the journal is the record."""

from collections.abc import Sequence
from typing import Protocol, TypedDict

from langgraph.graph import END, START, StateGraph
from langsmith import tracing_context

from deertrail.connectors.agents.chat import ToolCall


class Steps(Protocol):
    async def call_model(self) -> list[ToolCall]: ...

    async def call_tools(self, calls: Sequence[ToolCall]) -> None: ...


class _State(TypedDict):
    steps: Steps
    calls: list[ToolCall]


async def _tools(state: _State) -> None:
    await state["steps"].call_tools(state["calls"])


async def _model(state: _State) -> dict[str, list[ToolCall]]:
    return {"calls": await state["steps"].call_model()}


async def _after_model(state: _State) -> str:
    return "tools" if state["calls"] else END


_LOOP = (
    StateGraph(_State)
    .add_node("tools", _tools)
    .add_node("model", _model)
    .add_edge(START, "tools")
    .add_edge("tools", "model")
    .add_conditional_edges("model", _after_model)
    .compile()
)


async def run_tool_loop(steps: Steps, calls: list[ToolCall], max_rounds: int) -> None:
    """Runs the calls, then the model, until it makes no more. `steps` enforces `max_rounds`."""
    # LANGSMITH_TRACING may be set for a DeerFlow on the same machine.
    with tracing_context(enabled=False):
        await _LOOP.ainvoke({"steps": steps, "calls": calls}, {"recursion_limit": 2 * max_rounds + 5})
