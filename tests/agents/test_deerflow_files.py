"""The built-in back end on a DeerFlow installation's own files."""

import pytest

from tests.agents.helpers import asking, problems, skill_text, write_files
from tests.kit.model import Finish, Status, ToolCall

CONFIG = """
config_version: 34
models:
  - name: deep
    display_name: Deep
    use: deerflow.models.patched_deepseek:PatchedChatDeepSeek
    model: deep-v3
    api_base: {url}
    api_key: $DEEP_KEY
    timeout: 600.0
    max_retries: 2
    max_tokens: 8192
    supports_thinking: true
    supports_reasoning_effort: true
    when_thinking_enabled:
      extra_body: {{thinking: {{type: enabled}}}}
  - name: local
    use: deerflow.models.vllm_provider:VllmChatModel
    model: qwen
    base_url: {url}/
    supports_thinking: true
    when_thinking_enabled:
      extra_body: {{chat_template_kwargs: {{enable_thinking: true}}}}
  - name: azure
    use: langchain_openai:AzureChatOpenAI
    model: gpt-4o
    azure_endpoint: {url}
    api_version: "2024-10-21"
    api_key: $DEEP_KEY
    max_retries: 5
  - {{name: keyless, use: "langchain_openai:ChatOpenAI", model: x, api_key: $NOT_SET}}
  - {{name: exotic, use: "no_such_package:Chat", model: x}}
  - {{name: behind-login, model: x, base_url: "{with_login}"}}
tools:
  - {{name: web_search, group: web, api_key: $ALSO_NOT_SET}}
"""
HOME = "backend/.deer-flow"


@pytest.fixture(scope="module")
def site(open_site, model_server, tmp_path_factory):
    root = tmp_path_factory.mktemp("deer-flow")
    scribe = {"model_settings": {"temperature": 0.1}, "reasoning_effort": "high", "github": {}, "skills": []}
    with_login = model_server.url.replace("//", "//proxy:door-password@")
    files = {
        "config.yaml": CONFIG.format(url=model_server.url, with_login=with_login),
        ".env": "DEEP_KEY=key-from-dotenv\n",
        "extensions_config.json": {"mcpServers": {}, "skills": {"retired": {"enabled": False}}},
        f"{HOME}/agents/scribe/config.yaml": scribe,
        f"{HOME}/agents/scribe/SOUL.md": "Shared soul.",
        f"{HOME}/agents/quick/config.yaml": "model: local\nthinking_enabled: no\n",
        f"{HOME}/agents/writer/config.yaml": "description: [unclosed\n",
        f"{HOME}/users/ada/agents/scribe/SOUL.md": "Ada's soul.",
        f"{HOME}/users/ada/agents/diary/config.yaml": {"description": "Ada's own"},
        f"{HOME}/users/ada/skills/custom/mine/SKILL.md": skill_text("mine"),
        f"{HOME}/users/ada/skills/_skill_states.json": {"brief": {"enabled": False}},
        f"{HOME}/integrations/skills/lark/doc/SKILL.md": skill_text("lark-doc"),
        "skills/public/writing/brief/SKILL.md": skill_text("brief"),
        "skills/public/writing/brief/evals/SKILL.md": skill_text("nested"),
        "skills/public/.hidden/SKILL.md": skill_text("hidden"),
        "skills/public/retired/SKILL.md": skill_text("retired"),
        "skills/custom/legacy/SKILL.md": skill_text("legacy"),
    }
    write_files(root, files)
    with open_site(model="", deerflow__root=root) as own:
        yield own


@pytest.fixture(scope="module")
def api(site):
    return site.serve()


def names(api, catalogue, key="name"):
    return {each[key] for each in api.read(f"resources/{catalogue}")["items"]}


def test_models_are_called_as_deerflow_would(api, model):
    api.output(asking(agentId="scribe"))
    api.output(asking(agentId="quick"))
    deep, local = model.requests
    wanted = {"model": "deep-v3", "temperature": 0.1, "max_tokens": 8192, "reasoning_effort": "high"}
    wanted |= {"thinking": {"type": "enabled"}, "stream": True, "stream_options": {"include_usage": True}}
    assert {key: value for key, value in deep.body.items() if key not in ("messages", "tools")} == wanted
    assert (deep.system, deep.headers["authorization"]) == ("Shared soul.", "Bearer key-from-dotenv")
    assert (local.path, local.body["chat_template_kwargs"]) == ("/v1/chat/completions", {"enable_thinking": False})
    assert "authorization" not in local.headers


def test_each_user_has_their_own_agents_and_skills(api, site, model):
    ada = site.client(api.url, site.add_user("ada"), "ada")
    assert names(ada, "agents", "id") - names(api, "agents", "id") == {"diary"}
    assert (names(api, "skills"), names(ada, "skills")) == ({"brief", "legacy", "lark-doc"}, {"mine", "lark-doc"})
    assert 'no agent "diary"' in problems(api, asking(agentId="diary"))
    assert api.output(ada.publish(asking(agentId="scribe"))) == {"answer": "ok"}
    assert model.requests[0].system.startswith("Ada's soul.")


def test_a_broken_entry_fails_only_those_who_use_it(api, model):
    assert "writer/config.yaml cannot be used: line 2" in problems(api, asking(agentId="writer"))
    assert 'Did you mean "local"?' in problems(api, asking(agentId="analyst", model="locale"))
    for name, cause in (("keyless", "variable NOT_SET"), ("exotic", "no_such_package:Chat, which is not installed")):
        assert cause in api.error(asking(agentId="analyst", model=name))["message"]
    assert api.output(asking(agentId="lead_agent")) == {"answer": "ok"}


def test_a_login_in_a_models_address_is_used_and_never_shown(api, model):
    model.answer(Status(403, "proxy:door-password may not"))
    message = api.error(asking(agentId="analyst", model="behind-login"))["message"]
    assert "proxy:*** may not" in message
    assert model.requests[0].headers["authorization"].startswith("Basic ")


def test_another_provider_comes_through_langchain(api, model):
    graph = asking(agentId="scribe", model="azure")
    model.answer(Status(503), ToolCall("write_file", {"path": "a.txt", "content": "A"}), ["<think>hm</think>", "Done."])
    run = api.run(graph)
    assert (run["output"], api.files(run), run["usage"]["outputTokens"]) == ({"answer": "Done."}, {"a.txt": b"A"}, 100)
    assert (api.nodes(run)["a"]["attempt"], model.requests[2].tool_results) == (2, ["Wrote /outputs/a.txt."])
    model.answer(["Half", Finish("length")], Status(401, "Bad key key-from-dotenv"))
    assert "cut off" in api.error(graph)["message"]
    assert "Bad key ***" in api.error(graph)["message"]
