from deertrail.graph.nodetype import NodeConfig


class First:
    class Config(NodeConfig):
        text: str
        """The first."""


class Second:
    class Config(First.Config):
        count: int
        """The second."""
        plain: int


def test_a_fields_docstring_is_its_help_though_classes_share_a_name():
    properties = Second.Config.model_json_schema()["properties"]
    helps = [properties[name].get("description") for name in ("text", "count", "plain")]
    assert helps == ["The first.", "The second.", None]
