"""Short ways to write graphs."""


def node(id, type, **config):
    return {"id": id, "type": type, "config": config}


def transform(id, **values):
    return node(id, "transform", values=values)


def when(left, op, right=None):
    return {"left": left, "op": op} if "empty" in op else {"left": left, "op": op, "right": right}


def condition(id, mode="first", **branches):
    return node(id, "condition", mode=mode, branches=[{"port": port, "when": test} for port, test in branches.items()])


def wired(nodes, *routes):
    """A route is a run of ids: "a b.yes c" leaves b by its port `yes`. With no routes, the nodes form a chain."""
    edges = []
    for route in routes or [" ".join(each["id"] for each in nodes)]:
        stops = [stop.partition(".") for stop in route.split()]
        for index, (source, _, port) in enumerate(stops[:-1]):
            edges.append({"source": source, "target": stops[index + 1][0], **({"sourcePort": port} if port else {})})
    return {"nodes": list(nodes), "edges": edges}


def flow(nodes=(), *routes, output=None, **top):
    """A whole graph: the nodes between `start` and `end`, whose values are `output`."""
    return wired([node("start", "start"), *nodes, node("end", "output", values=output or {})], *routes) | top


def foreach(id, items, nodes, *routes, **config):
    return node(id, "foreach", items=items, body=wired(nodes, *routes), **config)


def fields(required=True, **types):
    """An object's schema, from `name="string"` or `name={…}`."""
    properties = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(types) if required else []}
