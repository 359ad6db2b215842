"""Reads a statement, and refuses whatever is not one read-only query. Tables and columns are checked later."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from deertrail.connectors.sql.errors import denied
from deertrail.connectors.sql.functions import SYNTAX, SYNTAX_AFTER
from deertrail.connectors.sql.grammar import read_tree
from deertrail.connectors.sql.layout import TableName
from deertrail.connectors.sql.lexer import Lexeme, lex
from deertrail.connectors.sql.names import exact
from deertrail.errors import WorkflowError

# The parser sees each parameter as a string that starts with this.
_SLOT = "\ue000"
_WRITES = (exp.DML, exp.DDL, exp.Command, exp.NextValueFor)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Is, exp.Between, exp.In)
_QUERY_STARTS = ("select", "with", "values", "(")


@dataclass(frozen=True)
class Slot:
    """One place where a parameter goes."""

    name: str
    membership: str | None = None
    """`IN` or `NOT IN`, if the slot stands for that operator and its whole list."""
    context: str = ""
    """The function or operator around it. `select` if it is selected as it is, and `is` in `:name IS NULL`."""
    compared_with: tuple[str, str] | None = None
    """The qualifier and the name, in lower case, of the column on the other side of a comparison."""


@dataclass(frozen=True, eq=False)
class Statement:
    kind: str
    parts: tuple[str | Slot, ...]
    """The user's own text, less its comments."""
    tree: exp.Expr
    tokens: list[Token]
    tables: frozenset[TableName]
    """Every name in a FROM clause, those of CTEs included."""
    fields: frozenset[str]
    """Every name after a dot."""
    ctes: list[exp.CTE]
    sql_hash: str

    @property
    def parameters(self) -> list[str]:
        return [*dict.fromkeys(part.name for part in self.parts if isinstance(part, Slot))]


def parse(sql: str, kind: str, functions: frozenset[str] | None) -> Statement:
    """`functions` are those that may be called; None allows any."""
    lexemes = _one_query(lex(sql, kind), kind)
    parts = _parts(lexemes)
    tokens, tree = _tree(parts, kind)
    nodes = list(tree.walk())
    for node in nodes:
        _check_node(node)
    _check_all_was_kept(tokens, nodes)
    if functions is not None:
        _check_calls(tokens, nodes, kind, functions)
    places = {node.name: (_context(node), _compared_with(node)) for node in nodes if is_parameter(node)}
    words = [item.text.lower() if item.kind == "word" else item.text for item in lexemes if item.kind != "space"]
    return Statement(
        kind,
        tuple(
            Slot(part.name, part.membership, *places.get(f"{_SLOT}{index}", ("", None)))
            if isinstance(part, Slot)
            else part.text
            for index, part in enumerate(parts)
        ),
        tree,
        tokens,
        frozenset(table_name(node, kind) for node in nodes if is_named_table(node)),
        frozenset(_fields(nodes, kind)),
        [node for node in nodes if isinstance(node, exp.CTE)],
        hashlib.sha256(" ".join(words).encode()).hexdigest(),
    )


def is_parameter(node: exp.Expr) -> bool:
    return isinstance(node, exp.Literal | exp.Identifier) and node.name.startswith(_SLOT)


def is_named_table(node: exp.Expr) -> bool:
    return isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier) and node.arg_key != "indexed"


def name_of(identifier: exp.Expr, kind: str) -> str:
    return exact(identifier.name, kind, quoted=bool(identifier.args.get("quoted")))


def table_name(table: exp.Expr, kind: str) -> TableName:
    """As the database will look it up: in MySQL, the case of a table's name can matter."""
    if kind == "mysql":
        return TableName(table.text("db") or None, table.name)
    return TableName(name_of(table.args["db"], kind) if table.args.get("db") else None, name_of(table.this, kind))


def _one_query(lexemes: list[Lexeme], kind: str) -> list[Lexeme]:
    while lexemes and (lexemes[-1].kind == "space" or lexemes[-1].text == ";"):
        lexemes.pop()
    code = [item for item in lexemes if item.kind != "space"]
    if not code:
        raise denied("single_read_statement", "The statement is empty. Write a SELECT.")
    if code[0].text.lower() not in _QUERY_STARTS:
        raise _not_a_read(f'a statement that starts with "{code[0].text[:30]}"')
    for before, item, after in zip([code[0], *code], code, [*code[1:], code[-1]], strict=False):
        word = item.text.lower() if before.text != "." and before.text.lower() != "as" else ""
        if item.text == ";":
            raise _not_a_read("a second statement")
        if word == "into":
            raise _not_a_read("INTO")
        if word == "table":
            raise denied("syntax", 'Write "SELECT * FROM name" in place of "TABLE name".')
        if item.text == "." and "'" in (before.text[-1], after.text[0]):
            raise denied("syntax", "Single quotes make text. Quote the name of a table or column as a name.")
        if kind == "postgres" and item.text[:2] in ("e'", "E'") and after is not item and after.text[0] == "'":
            raise denied("syntax", "Join the parts of an E'…' string with ||.")
    return lexemes


def _not_a_read(what: str) -> WorkflowError:
    return denied("single_read_statement", f"Only one read-only query is allowed, so {what} is not. Write one SELECT.")


def _parts(lexemes: list[Lexeme]) -> list[Lexeme | Slot]:
    """Turns each parameter into a slot. The slot of `[NOT] IN :ids` or `IN (:ids)` takes in those words too."""
    parts: list[Lexeme | Slot | None] = [*lexemes]
    code = [index for index, item in enumerate(lexemes) if item.kind != "space"]
    words = [*(lexemes[index].text.lower() for index in code), "", ""]
    for at, index in enumerate(code):
        if lexemes[index].kind != "parameter":
            continue
        first, last = (at - 1, at + 1) if (words[at - 1], words[at + 1]) == ("(", ")") else (at, at)
        membership = None
        if words[first - 1] == "in":
            membership = "NOT IN" if words[first - 2] == "not" else "IN"
            for taken in code[first - len(membership.split()) : last + 1]:
                parts[taken] = None
        parts[index] = Slot(lexemes[index].text[1:], membership)
    return [part for part in parts if part]


def _tree(parts: list[Lexeme | Slot], kind: str) -> tuple[list[Token], exp.Expr]:
    pieces, quote_ends, length = [], set(), 0
    for index, part in enumerate(parts):
        if isinstance(part, Slot):
            pieces.append(f" {part.membership} ('{_SLOT}{index}') " if part.membership else f" '{_SLOT}{index}' ")
        else:
            pieces.append(part.text)
        length += len(pieces[-1])
        if isinstance(part, Lexeme) and part.kind == "quoted":
            quote_ends.add(length - 1)
    text = "".join(pieces)
    try:
        tokens = Dialect.get_or_raise(kind).tokenize(text)
        if any(token.comments for token in tokens) or quote_ends - {token.end for token in tokens}:
            raise denied("syntax", "The statement's quotes can be read in two ways. Put spaces around them.")
        tree = read_tree(tokens, text, kind)
    except (SqlglotError, ValueError, LookupError, AttributeError, TypeError, RecursionError) as error:
        raise _unreadable(error, parts) from None
    if not isinstance(tree, exp.Query | exp.Values):
        raise _not_a_read("this statement")
    return tokens, tree


def _unreadable(error: Exception, parts: list[Lexeme | Slot]) -> WorkflowError:
    if isinstance(error, RecursionError) or isinstance(error.__cause__, RecursionError):
        return denied("too_complex", "The statement is nested too deeply to check. Move parts of it into CTEs.")
    place = ""
    if isinstance(error, ParseError) and error.errors:
        first = error.errors[0]
        near = " ".join(f"{first['start_context'][-30:]}{first['highlight']}".split())
        for index, part in enumerate(parts):
            if isinstance(part, Slot):
                near = near.replace(f"'{_SLOT}{index}'", f":{part.name}")
        place = f' on line {first["line"]}, at the end of "{near}"'
    return denied("syntax", f"The statement could not be read{place}. Check its syntax.")


def _check_node(node: exp.Expr) -> None:
    if isinstance(node, _WRITES):
        raise _not_a_read(node.key.upper() if isinstance(node, exp.DML | exp.DDL) else "a command")
    if isinstance(node, exp.Lock):
        raise denied("no_locks", "A query may not lock rows. Remove FOR UPDATE, FOR SHARE or LOCK IN SHARE MODE.")
    if isinstance(node, exp.In) and node.args.get("field"):
        raise denied("syntax", 'IN takes a list, a subquery or a parameter. Write "IN (SELECT … FROM name)".')
    sorts_by_it = isinstance(node.parent, exp.Ordered | exp.Group)
    if is_parameter(node) and (sorts_by_it or isinstance(node, exp.Identifier)):
        raise denied("syntax", "A parameter is a value, and cannot name a table or column. Choose columns with CASE.")


def _check_all_was_kept(tokens: list[Token], nodes: list[exp.Expr]) -> None:
    """A subquery that the parser read and dropped would never be checked. It makes a SELECT of its own for VALUES."""
    written = sum(
        token.token_type == TokenType.SELECT and before.token_type not in (TokenType.DOT, TokenType.ALIAS)
        for before, token in zip(tokens[-1:] + tokens, tokens, strict=False)
    )
    kept = sum(
        isinstance(node, exp.Select) - (isinstance(node, exp.Values) and node.alias == "_values") for node in nodes
    )
    if kept < written:
        raise misplaced()


def misplaced() -> WorkflowError:
    return denied(
        "syntax", "The statement has a subquery or table in a place that cannot be checked. Move it to a CTE."
    )


def _check_calls(tokens: list[Token], nodes: list[exp.Expr], kind: str, functions: frozenset[str]) -> None:
    """Goes by the tokens, where a call cannot hide in some syntax that the parser models in its own way."""
    aliases = {node.this.meta.get("start") for node in nodes if isinstance(node, exp.TableAlias) and node.this}
    for index, token in enumerate(tokens[:-1]):
        quoted = token.token_type == TokenType.IDENTIFIER
        is_word = quoted or (re.search(r"\w|[^\x00-\x7f]", token.text) and token.token_type != TokenType.NUMBER)
        if tokens[index + 1].token_type != TokenType.L_PAREN or not is_word or token.start in aliases:
            continue
        name = exact(token.text if quoted else token.text.split()[-1], kind, quoted=quoted)
        if tokens[index - 1].token_type == TokenType.DOT:
            name = f"{tokens[index - 2].text.lower()}.{name}"
            name = name.removeprefix("pg_catalog.") if kind == "postgres" else name
        elif not quoted and (name in SYNTAX or tokens[index - 1].text.lower() in SYNTAX_AFTER.get(name, ())):
            continue
        if name not in functions:
            raise function_denied(name)


def function_denied(name: str) -> WorkflowError:
    return denied(
        "allowed_functions",
        f"The function {name[:100]}() is not allowed. An admin can add it to the data source's allowedFunctions.",
    )


def _context(node: exp.Expr) -> str:
    parent = node.parent
    if isinstance(parent, exp.Alias):
        parent = parent.parent
    assert parent
    return f"{parent.name.lower()}()" if isinstance(parent, exp.Anonymous) else parent.key


def _compared_with(node: exp.Expr) -> tuple[str, str] | None:
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    if not isinstance(parent := node.parent, _COMPARISONS):
        return None
    other = parent.expression if parent.this is node else parent.this
    column = other and other.unnest()
    return (column.table.lower(), column.name.lower()) if isinstance(column, exp.Column) else None


def _fields(nodes: list[exp.Expr], kind: str) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, exp.Dot):
            yield name_of(node.expression, kind)
        elif isinstance(node, exp.Column) and node.table:
            yield name_of(node.this, kind)
