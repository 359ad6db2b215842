"""Graph files, in JSON or YAML."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deertrail import jsontext
from deertrail.errors import Code, WorkflowError, over_limit
from deertrail.jsontext import MAX_DEPTH, Json

MAX_BYTES = 8 * 1024 * 1024

_SIZE_SETTING = "DEERTRAIL_LIMITS__MAX_REQUEST_BYTES"
_TOO_DEEP = f"This is nested more than {MAX_DEPTH} deep. Flatten it."
_NOT_FINITE = "JSON has no NaN or Infinity. Write a finite number, or put it in quotes."
_QUOTE_IT = "YAML reads an unquoted {{ as the start of an object. Put the whole value in quotes: '{{ inputs.name }}'."

_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*+:)?|[][{}]|NaN|-?Infinity|-?[0-9][0-9.eE+-]*+')
_YAML_LINE_END = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_YAML_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_YAML_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_YAML_NOT_FINITE = re.compile(r"[+-]?\.(?:inf|nan)", re.IGNORECASE)
_ODD_SPACE = re.compile(r"^[ -]*+(?:\w++:)?[\xa0\u3000]|^[ -]*+\w++：", re.MULTILINE)
_NOT_MEANT_AS_COMMENT = re.compile(r"[ \t]++#(?:\{\{|,#)")


class _BadLineError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line = line
        self.cause = cause


def read_graph(path: Path | str, max_bytes: int = MAX_BYTES) -> dict[str, Json]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise WorkflowError(Code.GRAPH_INVALID, f"{path} cannot be read: {error.strerror}.") from None
    return parse_graph(content, str(path), max_bytes)


def parse_graph(content: bytes, name: str, max_bytes: int = MAX_BYTES) -> dict[str, Json]:
    """The ending of `name` gives the format. With no known ending, text that starts with a brace is JSON."""
    if len(content) > max_bytes:
        raise over_limit(f"{name} has more bytes", max_bytes, _SIZE_SETTING)
    try:
        text = _decode(content)
        if text.lstrip().startswith("```"):
            raise _BadLineError(1, "The graph is inside a Markdown code fence. Remove the lines of backticks.")
        ending = name.lower().rpartition(".")[2]
        is_json = ending == "json" or (ending not in ("yaml", "yml") and text.lstrip().startswith("{"))
        graph = None if not text.strip() else _read_json(text) if is_json else _YamlReader(text, max_bytes).read()
        if not isinstance(graph, dict):
            found = "is empty" if graph is None else "does not hold an object"
            raise _BadLineError(1, f'The file {found}. A graph is an object with "nodes" and "edges".')
    except _BadLineError as bad:
        message = f"{name}, line {bad.line}: {bad.cause}"
        raise WorkflowError(Code.GRAPH_INVALID, message, details={"line": bad.line}) from None
    if type(graph.get("schemaVersion")) is float:  # 1.0 without quotes
        graph["schemaVersion"] = str(graph["schemaVersion"])
    return graph


def _decode(content: bytes) -> str:
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _BadLineError(line, "This is not UTF-8 text. Save the file as UTF-8.") from None


def _short(text: str) -> str:
    # It loads pydantic, which reading a good file does not need.
    from deertrail.graph.expressions.syntax import shorten

    return shorten(text)


def _repeated(key: str) -> str:
    return f'The key "{_short(key)}" appears twice in one object. Remove or rename one.'


def _read_json(text: str) -> Json:
    try:
        return jsontext.clean(json.loads(text, object_pairs_hook=_unique))
    except json.JSONDecodeError as fault:
        error = fault
        if "trailing comma" in error.msg:  # Python 3.13 points at the comma, and earlier ones at the bracket.
            error = json.JSONDecodeError(error.msg, text, len(text) - len(text[error.pos + 1 :].lstrip()))
        raise _BadLineError(error.lineno, _json_fault(error)) from None
    except (ValueError, RecursionError) as error:
        at, cause = next(_json_refusals(text), (0, f"{error}."))
        raise _BadLineError(text.count("\n", 0, at) + 1, cause) from None


def _unique(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    if len(unique := dict(pairs)) < len(pairs):
        raise ValueError("A key appears twice")
    return unique


def _json_fault(error: json.JSONDecodeError) -> str:
    before, found = error.doc[: error.pos].rstrip()[-1:], error.doc[error.pos : error.pos + 2]
    hint = ""
    if before == "," and found.startswith(("}", "]")):
        hint = " Remove the comma before the closing bracket."
    elif found.startswith(("//", "/*", "#")):
        hint = " JSON has no comments. Remove it, or write the graph in YAML."
    elif found.startswith(("'", "“", "”", "‘", "，", "：")):
        hint = " JSON takes only plain double quotes, commas and colons."
    elif before == "{" and found.startswith("{"):
        hint = ' Put the expression in quotes: "{{ inputs.name }}".'
    return f"This is not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}.{hint}"


def _json_refusals(text: str) -> Iterator[tuple[int, str]]:
    """Where well-formed JSON holds what a graph may not: the library does not say."""
    open_keys: list[set[str]] = []
    for token in _JSON_TOKEN.finditer(text):
        if token[2]:
            if (key := json.loads(token[1])) in open_keys[-1]:
                yield token.start(), _repeated(jsontext.clean_text(key))
            open_keys[-1].add(key)
        elif token[0] in "[{":
            open_keys.append(set())
            if len(open_keys) > MAX_DEPTH:
                yield token.start(), _TOO_DEEP
        elif token[0] in "]}":
            open_keys.pop()
        elif not token[1] and _number(token[0]) is None:
            yield token.start(), _NOT_FINITE


def _number(text: str) -> int | float | None:
    try:
        return int(text)
    except ValueError:
        return number if math.isfinite(number := float(text)) else None


class _YamlReader:
    """Builds JSON from the parser's events. Only what JSON spells as a number, a boolean or null becomes one."""

    def __init__(self, text: str, max_bytes: int) -> None:
        self._text = text
        self._lines = _YAML_LINE_END.split(text)
        self._max_bytes = max_bytes
        self._anchors: dict[str, tuple[Json, int]] = {}
        self._size = 0
        """About how many bytes have been read, with aliases written out."""
        self._repeated = 0

    def read(self) -> Json:
        import yaml

        self._events = yaml.parse(self._text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        documents: list[Json] = []
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                    if documents:
                        raise _bad(
                            event, 'A second document starts here. Keep one graph in a file, and remove the "---".'
                        )
                    documents.append(value)
            return jsontext.clean(documents[0]) if documents else None  # a copy, so that aliases share nothing
        except yaml.MarkedYAMLError as error:
            raise self._fault(error) from None
        except yaml.reader.ReaderError as error:
            line = self._text.count("\n", 0, self._text.find(chr(error.character))) + 1
            raise _BadLineError(line, f"YAML cannot hold the character U+{error.character:04X}. Remove it.") from None
        except (ValueError, RecursionError):
            raise _BadLineError(1, f"With its aliases written out: {_TOO_DEEP}") from None

    def _value(self, event: Any, depth: int) -> Json:
        kind = type(event).__name__
        if kind == "AliasEvent":
            return self._alias(event)
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise _bad(event, 'A value that starts with "!" is a YAML tag, which graphs do not use. Put it in quotes.')
        size_before = self._size
        self._size += 8
        if kind == "ScalarEvent":
            value = self._scalar(event)
        elif depth == MAX_DEPTH:
            raise _bad(event, _TOO_DEEP)
        elif kind == "MappingStartEvent":
            value = self._mapping(depth + 1)
        else:
            value = [self._value(inner, depth + 1) for inner in self._until_end()]
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _until_end(self) -> Iterator[Any]:
        while not type(event := next(self._events)).__name__.endswith("EndEvent"):
            yield event

    def _mapping(self, depth: int) -> dict[str, Json]:
        mapping: dict[str, Json] = {}
        own = set()
        for key in self._until_end():
            if not hasattr(key, "value"):
                is_expression = "{{" in self._line(key.start_mark)
                raise _bad(key, _QUOTE_IT if is_expression else "A key must be text. Put it in quotes.")
            if key.value in own:
                raise _bad(key, _repeated(key.value))
            own.add(key.value)
            self._size += len(key.value)
            value = self._value(next(self._events), depth)
            if key.value != "<<" or key.style:
                mapping[key.value] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if not isinstance(merged, dict):
                    raise _bad(key, '"<<" merges objects, and this is not one.')
                mapping |= {name: inner for name, inner in merged.items() if name not in mapping}
        return mapping

    def _scalar(self, event: Any) -> Json:
        text: str = event.value
        self._size += len(text)
        if event.style or event.tag:
            return text
        if _NOT_MEANT_AS_COMMENT.match(self._line(event.end_mark), event.end_mark.column):
            raise _bad(event, 'YAML reads " #" as the start of a comment. Put the whole value in quotes.')
        if text.lower() in _YAML_WORDS:
            return _YAML_WORDS[text.lower()]
        if not (_YAML_NUMBER.fullmatch(text) or _YAML_NOT_FINITE.fullmatch(text)):
            return text
        if text[-1].isalpha() or (number := _number(text)) is None:
            raise _bad(event, _NOT_FINITE)
        return number

    def _alias(self, event: Any) -> Json:
        if event.anchor not in self._anchors:
            raise _bad(
                event, f'No complete anchor "&{_short(event.anchor)}" comes before this. If it is text, quote it.'
            )
        value, size = self._anchors[event.anchor]
        self._size += size
        self._repeated += size
        if self._repeated > self._max_bytes:
            raise _bad(event, over_limit("The aliases repeat more bytes", self._max_bytes, _SIZE_SETTING).message)
        return value

    def _line(self, mark: Any) -> str:
        return self._lines[mark.line] if mark and mark.line < len(self._lines) else ""

    def _fault(self, error: Any) -> _BadLineError:
        mark, start = error.problem_mark, error.context_mark
        if start and "end of stream" in error.problem:
            mark = start
        line = self._line(mark)
        hint = ""
        if "\t" in line[: mark.column + 1]:
            hint = " Indent with spaces: YAML does not take tabs."
        elif odd := _ODD_SPACE.search("\n".join(self._lines[max(mark.line - 1, 0) : mark.line + 1])):
            hint = f" This line or the one before has U+{ord(odd[0][-1]):04X} where YAML needs a plain space or colon."
        elif re.search(r"^[^'\"]*\{\{", line):
            hint = f" {_QUOTE_IT}"
        elif "mapping values" in error.problem:
            hint = ' Check the indentation, and put a value that holds ": " in quotes.'
        elif "escape" in error.problem:
            hint = " Put text that holds backslashes in single quotes."
        elif start and start.line != mark.line:
            hint = f" Check the indentation, quotes and brackets from line {start.line + 1} on."
        return _BadLineError(
            mark.line + 1, f"This is not valid YAML at column {mark.column + 1}: {error.problem}.{hint}"
        )


def _bad(event: Any, cause: str) -> _BadLineError:
    return _BadLineError(event.start_mark.line + 1, cause)
