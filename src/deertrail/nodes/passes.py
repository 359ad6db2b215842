"""What `loop` and `foreach` share: variables, and what is read when a pass has ended."""

from typing import TypeVar

from pydantic import Field

from deertrail.engine.scope import Scope
from deertrail.engine.visit import Container, Visit
from deertrail.graph.conditions import Condition
from deertrail.graph.expressions import Value
from deertrail.graph.nodetype import NodeConfig
from deertrail.graph.strict import Place, Strict
from deertrail.jsontext import Json, encode


class Variable(Strict):
    initial: Value | None = None
    """Its value in the first pass."""
    next: Value | None = None
    """Its value in the following pass, read when a pass has ended. Without it, the value stays."""


class PassesConfig(NodeConfig):
    variables: dict[str, Variable] = Field(default_factory=dict)
    """Values that are carried from pass to pass, read as `loops.<id>.vars.<name>`."""
    while_: Condition | None = Field(default=None, alias="while")
    """Read after each pass, with the new variables. Once it is false, the loop is done."""
    collect: Value | None = None
    """Read after each pass, and listed in `results`."""


PassesT = TypeVar("PassesT", bound=PassesConfig)


class Repeating(Container[PassesT]):
    category = "flow"

    def reads_body(self, place: Place) -> bool:
        return place[0] in ("collect", "while") or (place[0] == "variables" and place[2:3] == ("next",))


class Passes:
    def __init__(self, config: PassesConfig, visit: Visit) -> None:
        self._config = config
        self._limits = visit.run.host.limits
        self._collected: dict[int, Json] = {}
        self._collected_bytes = 0
        self._measured: dict[str, tuple[Json, int]] = {}
        self.vars: dict[str, Json] = {}

    def set_initial_values(self, scope: Scope) -> None:
        self.vars = {
            name: None if variable.initial is None else variable.initial.render(scope)
            for name, variable in self._config.variables.items()
        }

    @property
    def results(self) -> list[Json]:
        return [self._collected[index] for index in sorted(self._collected)]

    def collect(self, scope: Scope, index: int) -> None:
        if self._config.collect is not None and index not in self._collected:
            self._collected[index] = self._config.collect.render(scope)
            self._collected_bytes += len(encode(self._collected[index]))
            self._check_size(self._collected_bytes, "The collected results have more bytes")

    def advance(self, scope: Scope) -> bool:
        """Moves the variables on, and says whether `while` allows another pass."""
        assert scope.pass_state is not None
        if self.vars:
            self.vars = {
                name: self.vars[name] if variable.next is None else variable.next.render(scope)
                for name, variable in self._config.variables.items()
            }
            self._check_size(self._size_of_vars(), "The loop's variables have more bytes")
            scope.pass_state = {**scope.pass_state, "vars": self.vars}
        return self._config.while_ is None or self._config.while_.holds(scope)

    def _size_of_vars(self) -> int:
        """A value that is carried on unchanged is measured once, and not in every pass."""
        for name, value in self.vars.items():
            if name not in self._measured or self._measured[name][0] is not value:
                self._measured[name] = value, len(encode({name: value})) - 1
        return 1 + sum(size for _, size in self._measured.values())

    def _check_size(self, size: int, what: str) -> None:
        if size > self._limits.max_result_bytes:
            raise self._limits.exceeded("max_result_bytes", what)
