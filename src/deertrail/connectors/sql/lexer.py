"""Finds a statement's quotes, comments and parameters, by the rules of its database.

Comments are dropped here, so that neither the parser nor the database can read one as code.
"""

import re
from dataclasses import dataclass

from deertrail.connectors.sql.errors import denied
from deertrail.errors import WorkflowError

# To all three databases, any character outside ASCII is a letter.
_LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f\s\ufeff])"
_WORD_PART = rf"(?:[0-9$]|{_LETTER})"
_DOUBLED = {quote: rf"{quote}[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*+{quote}" for quote in "'\"`"}
_ESCAPED = {quote: rf"{quote}(?:[^{quote}\\]++|\\.|{quote}{quote})*+{quote}" for quote in "'\""}

_QUOTED = {
    "postgres": [
        "[eE]" + _ESCAPED["'"],
        _DOUBLED["'"],
        _DOUBLED['"'],
        rf"(?P<tag>\$(?:{_LETTER}(?:[0-9]|{_LETTER})*+)?\$).*?(?P=tag)",
    ],
    "mysql": [*_ESCAPED.values(), _DOUBLED["`"]],
    "sqlite": [*_DOUBLED.values(), r"\[[^\]]*+\]"],
}
_LINE_COMMENT = {
    "postgres": r"--[^\n\r]*",
    "mysql": r"(?:#|--(?=[\x00-\x20]|\Z))[^\n]*",
    "sqlite": r"--[^\n]*",
}
_STRAY = {"postgres": r"[$`]", "mysql": r"[$@?:]", "sqlite": r"[$@?:#\[]"}
_NUMBER = r"0x[0-9A-Fa-f]++|0b[01]++|(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?+"
_TOKEN = {
    kind: re.compile(
        rf"(?P<space>[\s\ufeff]++)|(?P<line>{_LINE_COMMENT[kind]})|(?P<block>/\*)|(?P<quoted>{'|'.join(quoted)})"
        rf"|(?P<word>{_LETTER}{_WORD_PART}*+)|(?P<number>(?>{_NUMBER})(?P<tail>{_WORD_PART}*+))"
        rf"|::|:(?P<parameter>[^\W\d]\w*+)|(?P<stray>{_STRAY[kind]}|['\"`\\{{}}\x00-\x1f])|.",
        re.DOTALL,
    )
    for kind, quoted in _QUOTED.items()
}
_COMMENT_MARK = {"postgres": re.compile(r"/\*|\*/"), "mysql": re.compile(r"\*/"), "sqlite": re.compile(r"\*/")}


@dataclass(frozen=True)
class Lexeme:
    kind: str
    """`space`, `quoted`, `word`, `number`, `parameter` or `mark`."""
    text: str


def lex(sql: str, kind: str) -> list[Lexeme]:
    if "\0" in sql:
        raise denied("syntax", "The statement holds a NUL character. Remove it.")
    lexemes: list[Lexeme] = []
    at = 0
    while match := _TOKEN[kind].match(sql, at):
        group, end = match.lastgroup or "mark", match.end()
        if group == "block":
            end = _comment_end(sql, at, kind)
        elif group == "stray":
            raise _stray(sql, at)
        elif group == "number" and match["tail"]:
            group = _word_with_digits(match, kind, lexemes)
        text = sql[at:end]
        if group in ("space", "line", "block"):
            # Also mends the no-break and full-width spaces of pasted text.
            group, text = "space", re.sub(r"[^\n]", " ", text)
        elif group == "parameter" and _is_slice(sql, at, kind):
            group, text, end = "mark", ":", at + 1
        lexemes.append(Lexeme(group, text))
        at = end
    return lexemes


def _is_slice(sql: str, at: int, kind: str) -> bool:
    """Whether the colon is that of PostgreSQL's `tags[1:n]`."""
    return kind == "postgres" and bool(re.search(r"\[\w+\Z", sql[max(0, at - 70) : at]))


def _word_with_digits(match: re.Match[str], kind: str, before: list[Lexeme]) -> str:
    """MySQL's names may start with digits. Any other letter after a number is read differently by each reader."""
    is_name = re.fullmatch(r"[0-9]++(?![eE][+-]?[0-9])[^.]+", match[0].removeprefix("."))
    qualified = bool(before) and before[-1].kind in ("word", "quoted")
    if kind == "mysql" and is_name and (qualified or not match[0].startswith(".")):
        return "word"
    raise denied("syntax", f'"{match[0][:40]}" is neither a number nor a name. Put a space after the number.')


def _comment_end(sql: str, start: int, kind: str) -> int:
    if sql.startswith(("/*!", "/*M!"), start):
        raise denied("executable_comment", "MySQL runs a comment that starts with /*! or /*M! as code. Remove it.")
    depth = 1
    for mark in _COMMENT_MARK[kind].finditer(sql, start + 2):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise denied("syntax", f"The comment on line {_line(sql, start)} is never closed. End it with */.")


def _stray(sql: str, at: int) -> WorkflowError:
    char, place = sql[at], f"on line {_line(sql, at)}"
    if char in "{}":
        advice = "A statement is not a template: write :name in it, and put the {{ … }} in parameters."
    elif char in "$?@:":
        advice = "Variables and positional parameters are not allowed: write a parameter as :name."
    elif char in "'\"`[":
        advice = "Close the quote, or use the quotes of this database."
    else:
        advice = "Remove it."
    return denied("syntax", f"The statement has a stray {char if char.isprintable() else repr(char)} {place}. {advice}")


def _line(sql: str, at: int) -> int:
    return sql.count("\n", 0, at) + 1
