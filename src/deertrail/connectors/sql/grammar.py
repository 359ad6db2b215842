"""sqlglot's parsers, tuned to keep every part of a query and to take what the three databases take."""

from functools import cache
from typing import Any, ClassVar

from sqlglot import Dialect, Parser, exp
from sqlglot.tokenizer_core import Token, TokenType

_SPARE_RETREATS = 10_000
_CALLS_WITH_KEYWORDS = {
    *("CAST", "CHAR", "CONVERT", "EXTRACT", "GROUP_CONCAT", "JSON_AGG", "JSON_OBJECT", "JSON_OBJECTAGG", "JSON_TABLE"),
    *("JSON_VALUE", "MATCH", "MID", "NORMALIZE", "OVERLAY", "POSITION", "STRING_AGG", "SUBSTR", "SUBSTRING", "TRIM"),
}
# Keywords of other databases, which are plain names in these.
_PLAIN_NAMES = {
    *(TokenType.ANTI, TokenType.APPLY, TokenType.ASOF, TokenType.PIVOT, TokenType.QUALIFY, TokenType.SEMI),
    TokenType.UNPIVOT,
}


def read_tree(tokens: list[Token], text: str, kind: str) -> exp.Expr | None:
    kept: list[Token] = []
    for token in tokens:
        if token.token_type in _PLAIN_NAMES:
            token.token_type = TokenType.VAR
        kept.append(token)
        if token.text.upper() in ("EMPTY", "ERROR"):
            _drop_fallback(kept)
    dialect: Any = Dialect.get_or_raise(kind)
    dialect.to_json_path = lambda path: path  # Paths are the database's to read, and sqlglot logs those that it cannot.
    [tree] = _parser_class(kind)(dialect=dialect).parse(kept, text)
    return tree


def _drop_fallback(tokens: list[Token]) -> None:
    """Takes off the likes of `DEFAULT '0' ON EMPTY`, which sqlglot lacks in JSON_TABLE, and which name nothing."""
    match [token.token_type for token in tokens[-4:-1]]:
        case [TokenType.DEFAULT, TokenType.STRING | TokenType.NUMBER, TokenType.ON]:
            del tokens[-4:]
        case [_, TokenType.NULL, TokenType.ON]:
            del tokens[-3:]


@cache
def _parser_class(kind: str) -> type[Parser]:
    base: Any = Dialect.get_or_raise(kind).parser_class

    class CheckingParser(base):  # type: ignore[misc]
        # sqlglot rewrites the calls that it knows for other dialects, which drops some arguments and refuses others.
        FUNCTIONS: ClassVar[dict[str, Any]] = {}
        FUNCTION_PARSERS: ClassVar = {
            name: read for name, read in base.FUNCTION_PARSERS.items() if name in _CALLS_WITH_KEYWORDS
        }
        # In `f(doc -> 'key')`, the arrow reads JSON and makes no lambda.
        LAMBDAS: ClassVar = {TokenType.FARROW: base.LAMBDAS[TokenType.FARROW]}
        # MariaDB writes rows as the others do. `VALUES(x)` is a function only in an INSERT.
        FUNC_TOKENS = base.FUNC_TOKENS - {TokenType.VALUES}
        VALUES_FOLLOWED_BY_PAREN = False

        retreats = 0

        def _retreat(self, index: int) -> None:
            # Some nestings make sqlglot try twice at every level.
            self.retreats += index != self._index
            if self.retreats > _SPARE_RETREATS + 4 * len(self._tokens):
                raise RecursionError
            super()._retreat(index)

        def _parse_join(self, *args: Any, **kwargs: Any) -> Any:
            is_comma = bool(self._curr) and self._curr.token_type == TokenType.COMMA
            if join := super()._parse_join(*args, **kwargs):
                join.meta["comma"] = is_comma
            return join

        def _parse_ordered(self, *args: Any, **kwargs: Any) -> Any:
            ordered = super()._parse_ordered(*args, **kwargs)
            if not self._match_pair(TokenType.USING, TokenType.GT):
                self._match_pair(TokenType.USING, TokenType.LT)
            return ordered

        def _warn_unsupported(self) -> None:
            self.raise_error("Not a query")

    return CheckingParser
