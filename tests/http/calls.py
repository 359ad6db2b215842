from tests.kit.graphs import flow, node

METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]


def register(api, base_url, **fields):
    return api.add_source(
        **{"kind": "http", "baseUrl": base_url, "allowedMethods": METHODS, "allowPrivateNetwork": True} | fields
    )


def calling(source, url="/", **config):
    """A graph of one http node, `call`, whose output is that node's data. Repeats are quick."""
    config = {"dataSourceId": source, "url": url, "retry": {"maxAttempts": 3, "backoffSeconds": 0}} | config
    output = {key: f"{{{{ nodes.call.data.{key} }}}}" for key in ("status", "headers", "body")}
    return flow([node("call", "http", **config)], output=output)
