"""What validation reports."""

from collections.abc import Collection, Sequence
from typing import Any

from deertrail.errors import Code, WorkflowError, suggest
from deertrail.graph.strict import Place, Strict, spell

_FEW_NAMES = 20
_MOST_NAMES_COMPARED = 10_000


class Issue(Strict):
    code: Code
    message: str
    """The cause, then the remedy."""
    node_id: str | None
    path: str
    """Where in the graph, such as `nodes[2].config.url`."""

    def __str__(self) -> str:
        where = f'node "{self.node_id}" ({self.path})' if self.node_id else self.path or "graph"
        return f"{where}: {self.message}"


class Issues(list[Issue]):
    _names_compared = 0

    def suggest(self, word: str, known: Collection[str]) -> str:
        """Only the first mistakes are held against a long list, or a large graph full of them would take minutes."""
        if len(known) > _FEW_NAMES:
            if self._names_compared > _MOST_NAMES_COMPARED:
                return ""
            self._names_compared += len(known)
        return suggest(word, known)

    def add(self, message: str, place: Place = (), node_id: Any = None, code: Code = Code.GRAPH_INVALID) -> None:
        known_id = node_id if isinstance(node_id, str) else None
        self.append(Issue.model_construct(code=code, message=message, node_id=known_id, path=spell(place)))


def invalid_graph(issues: Sequence[Issue]) -> WorkflowError:
    more = f" ({len(issues) - 1} more in details.issues)" if len(issues) > 1 else ""
    return WorkflowError(
        Code.GRAPH_INVALID,
        f"The graph is not valid: {issues[0]}{more}",
        node_id=issues[0].node_id,
        details={"issues": [issue.model_dump(mode="json") for issue in issues]},
    )
