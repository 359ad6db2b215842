"""The nodes that ask a model: LLM and Intent."""

from deertrail.coze import kinds, templates
from deertrail.coze.canvas import DEFAULT_PORT, Node
from deertrail.coze.forms import Exit, Form, Piece, converts, declared, graph_edge, graph_node, single
from deertrail.coze.loose import by_name, content_of, dig, number_at, object_at, objects_at, text_at
from deertrail.coze.reader import Input, Reader
from deertrail.coze.terms import Joined, Term, data, joined, written
from deertrail.coze.variables import Variable, object_schema
from deertrail.graph.expressions.syntax import shorten
from deertrail.graph.schemas import COERCE
from deertrail.jsontext import Json

AGENT = "assistant"
_MARKDOWN, _JSON = 1, 2
_REASONING = "reasoning_content"
_TOOLS = {
    "plugins": ("pluginFCParam", "pluginList"),
    "workflows": ("workflowFCParam", "workflowList"),
    "knowledge bases": ("knowledgeFCParam", "knowledgeList"),
}
_VERDICT = {
    "classificationId": Variable("integer", required=True, description="The number of the intent, or 0"),
    "reason": Variable("string", description="Why, in one sentence"),
}


def model_settings(node: Node) -> dict[str, Json]:
    """An LLM node lists them as inputs. Intent and Question have an object, in which some are inputs."""
    given = by_name(node.inputs, "llmParam") or object_at(node.inputs, "llmParam")
    return {name: content_of(value) if isinstance(value, dict) else value for name, value in given.items()}


def ask(at: Reader, prompt: Term, *instructions: Term, fields: dict[str, Variable] | None = None) -> dict[str, Json]:
    """The config of an agent node with the Coze node's model. With `fields`, it replies in JSON."""
    settings = model_settings(at.node)
    config = {"agentId": AGENT, "promptTemplate": written(prompt)}
    paragraphs = [part for each in instructions if each for part in ("\n\n", each)]
    if paragraphs:
        config["systemPrompt"] = written(joined(*paragraphs[1:]))
    name = text_at(settings, "modleName") or text_at(settings, "modelName")
    if model := at.resources.model(number_at(settings, "modelType"), name):
        config["model"] = model
    elif named := name or number_at(settings, "modelType"):
        at.note(f'There is no model "{shorten(str(named))}" here, so the default model is used.')
    if fields is not None:
        config |= {"responseMode": "json", "responseSchema": object_schema(fields) | {COERCE: "or-null"}}
    if settings.get("enableChatHistory") is True or dig(at.fields, "chatHistorySetting", "enableChatHistory") is True:
        at.todo("Chat history has no counterpart here. Turn it off, and pass what was said as an input.")
    if text_at(at.fields, "settingOnError", "ext", "backupLLMParam"):
        at.note("The backup model is not used: a further attempt asks the same model.")
    return config


def own_instructions(at: Reader, inputs: dict[str, Input]) -> str | Joined:
    return templates.render(at, text_at(model_settings(at.node), "systemPrompt"), inputs)


@converts(kinds.LLM)
class Llm(Form):
    def build(self, at: Reader) -> Piece:
        settings, inputs = model_settings(at.node), at.inputs()
        prompt, instructions = templates.render(at, text_at(settings, "prompt"), inputs), own_instructions(at, inputs)
        if not text_at(settings, "prompt").strip():
            prompt, instructions = instructions, ""
        if not prompt:
            at.todo("The prompt is empty. Write one.")
        for what, keys in _TOOLS.items():
            if objects_at(at.fields, "fcParam", *keys):
                at.todo(f"Coze's {what} as a model's tools have no counterpart here. Remove them from the node.")
        fields = _json_fields(at.node)
        style = "Write your answer in Markdown." if number_at(settings, "responseFormat") == _MARKDOWN else ""
        config = ask(at, prompt, instructions, style, fields=fields) | at.attempts()
        as_data = dict if fields else lambda outputs: {"answer": outputs.get(_text_output(at.node))}
        return single(at.id, "agent", config | at.error_settings(as_data))

    def output(self, node: Node, name: str) -> Term:
        if fields := _json_fields(node):
            return declared(data(node.id), fields, name)
        return data(node.id, "answer", shape="string") if name == _text_output(node) else None


def _json_fields(node: Node) -> dict[str, Variable] | None:
    fields = {name: each for name, each in node.outputs.items() if name != _REASONING}
    is_plain = [each.type for each in fields.values()] in ([], ["string"])
    return fields if number_at(model_settings(node), "responseFormat") == _JSON and not is_plain else None


def _text_output(node: Node) -> str:
    return next((name for name in node.outputs if name != _REASONING), "output")


@converts(kinds.INTENT)
class Intent(Form):
    def build(self, at: Reader) -> Piece:
        intents = [text_at(each, "name") for each in objects_at(at.fields, "intents")]
        if not intents or not all(intents):
            at.todo("An intent is missing. Name each one.")
        task = (
            "Decide which of these intents the user's message has. Do not answer the message.\n"
            + "".join(f"{number}. {name}\n" for number, name in enumerate(intents, 1))
            + "0. None of these"
        )
        config = ask(at, joined(at.only_input("query").term), task, own_instructions(at, at.inputs()), fields=_VERDICT)
        agent = graph_node(at.id, "agent", config | at.attempts() | at.error_settings())
        route = router(f"{at.id}-route", self.output(at.node, "classificationId"), list(range(1, len(intents) + 1)))
        return Piece([agent, *route.nodes], route.exits, [graph_edge(Exit(at.id), route.entry)])

    def output(self, node: Node, name: str) -> Term:
        return declared(data(node.id), _VERDICT, name)


def router(id: str, value: Term, choices: list[Json], operator: str = "eq") -> Piece:
    """Takes `branch_<n>` for the nth choice, and otherwise `default`."""
    ports = {f"branch_{index}": choice for index, choice in enumerate(choices)}
    branches = [
        {"port": port, "when": {"left": written(value), "op": operator, "right": choice}}
        for port, choice in ports.items()
    ]
    exits = {port: Exit(id, port) for port in ports} | {DEFAULT_PORT: Exit(id, "else")}
    return Piece([graph_node(id, "condition", {"branches": branches})], exits)
