"""A graph as a Mermaid flowchart. It may be half made."""

import re
from collections.abc import Iterator

from deertrail.graph.hashing import body_of, objects_in, walk_nodes
from deertrail.graph.plan import CONTINUE, ERROR, LOOP, OUTPUT, START
from deertrail.jsontext import Json

_SHAPES = {
    START: "([{}])",
    OUTPUT: "([{}])",
    "condition": "{{{}}}",
    LOOP: "{{{{{}}}}}",
    "human_input": "[/{}/]",
    "sql_read": "[({})]",
    "subworkflow": "[[{}]]",
}
_NOT_PLAIN = re.compile(r"[^\w ,.?\x80-\U0010ffff-]|__")


def flowchart(graph: dict[str, Json]) -> str:
    # Numbered, since an id may be one of Mermaid's own words, such as `end`.
    keys = {str(node.get("id")): f"n{number}" for number, node in enumerate(walk_nodes(graph), 1)}
    return "\n".join(["flowchart TD", *_lines(graph, keys, "    ")])


def _lines(body: dict[str, Json], keys: dict[str, str], indent: str) -> Iterator[str]:
    for node in objects_in(body, "nodes"):
        id, kind = str(node.get("id")), str(node.get("type"))
        name = _text(node.get("name") or id)
        if inner := body_of(node):
            yield f'{indent}subgraph {keys[id]}["{name} ({kind})"]'
            yield from _lines(inner, keys, f"{indent}    ")
            yield f"{indent}end"
        else:
            label = f'"{name}"' if name == kind else f'"{name}<br>({_text(kind)})"'
            yield f"{indent}{keys[id]}{_SHAPES.get(kind, '[{}]').format(label)}"
    for edge in objects_in(body, "edges"):
        ends = [str(edge.get(end)) for end in ("source", "target")]
        for id in ends:
            if id not in keys:
                keys[id] = f"missing{len(keys)}"
                yield f'{indent}{keys[id]}["{_text(id)}<br>(no such node)"]'
        port = edge.get("sourcePort")
        arrow = ("-.->" if port in (CONTINUE, ERROR) else "-->") + (f'|"{_text(port)}"|' if port else "")
        yield f"{indent}{keys[ends[0]]} {arrow} {keys[ends[1]]}"


def _text(value: Json) -> str:
    """Whatever Mermaid, Markdown or HTML might act on becomes an entity."""
    words = " ".join(str(value).split()) or "?"
    return _NOT_PLAIN.sub(lambda found: "".join(f"#{ord(char)};" for char in found[0]), words)
