import shutil
from pathlib import Path

import pytest

from deertrail.graph.files import read_graph
from tests.agents.helpers import asking, problems, skill_text
from tests.kit.graphs import fields, flow, node
from tests.kit.model import ToolCall

EXAMPLE = Path(__file__).parents[2] / "examples" / "release-notes"
MANIFEST = {
    "entry": "main.py",
    "inputSchema": fields(n="integer"),
    "outputSchema": fields(double="integer"),
    "permissions": {},
    "timeoutSeconds": 30,
}


def following(*skills, **config):
    return asking(type="skill", mode="agent_skill", skills=list(skills), **config)


def calling(skill="double", **config):
    call = node("a", "skill", **{"mode": "callable_skill", "skill": skill, "inputs": {"n": "{{ inputs.n }}"}} | config)
    return flow([call], output="{{ nodes.a.data }}")


def double(source="def main(inputs):\n    return {'double': inputs['n'] * 2}", **changes):
    files = {"SKILL.md": skill_text("double"), "main.py": source, "manifest.yaml": MANIFEST | changes}
    return {f"skills/double/{name}": content for name, content in files.items()}


def test_named_skills_are_loaded_and_narrow_the_tools(api, model, install):
    install(
        {
            "skills/public/deep/brief/SKILL.md": skill_text("brief", "allowed-tools: []"),
            "skills/sums/SKILL.md": skill_text("sums", "allowed-tools: bash web_search"),
            "skills/free/SKILL.md": skill_text("free"),
        }
    )
    model.answer(ToolCall("write_file", {"path": "a.md", "content": "a"}), "Done.")
    run = api.run(following("brief", "free"))
    first, second = model.requests
    assert (first.prompt, first.tools, api.files(run)) == ("go", ["read_file"], {})
    assert [name for name in ("brief", "sums", "free") if f"BODY-OF-{name}" in first.system] == ["brief", "free"]
    assert "not available" in second.tool_results[0]
    api.output(following("brief", "sums"))
    assert model.requests[-1].tools == ["read_file", "run_python"]


def test_only_a_skills_own_files_can_be_read(api, site, model, install):
    install(
        {
            "skills/brief/SKILL.md": skill_text("brief"),
            "skills/brief/references/style.md": "Short words.",
            "skills/brief/.env": "PRIVATE",
            "skills/other/SKILL.md": skill_text("other") + "PRIVATE",
            "notes.txt": "PRIVATE",
        }
    )
    (site.library / "skills/brief/link.md").symlink_to(site.library / "notes.txt")
    good = ["/skills/brief/references/style.md", "/mnt/skills/public/brief/references/style.md", "references/style.md"]
    bad = ["../../notes.txt", "link.md", ".env", "/skills/other/SKILL.md", str(site.library / "notes.txt"), "a\0b"]
    model.answer([ToolCall("read_file", {"path": path}) for path in ["/skills/brief", *good, *bad]], "Done.")
    api.output(following("brief"))
    results = model.requests[1].tool_results
    assert results[:4] == ["SKILL.md\nreferences/style.md", *["Short words."] * 3]
    assert [result.startswith("Error") and "PRIVATE" not in result for result in results[4:]] == [True] * len(bad)


def test_an_agent_loads_one_of_its_skills_by_reading_it(api, model, install):
    install(
        {
            "skills/brief/SKILL.md": skill_text("brief", "allowed-tools: [write_file]"),
            "skills/other/SKILL.md": skill_text("other"),
            "agents/scribe/config.yaml": {"skills": ["brief"]},
        }
    )
    model.answer(ToolCall("read_file", {"path": "/skills/brief/SKILL.md"}), "Done.")
    api.output(asking(agentId="scribe"))
    before, after = model.requests
    assert before.system.endswith(":\n- brief: About brief")
    assert (before.tools, after.tools) == (["read_file", "write_file", "run_python"], ["read_file", "write_file"])
    assert 'may not use the skill "other"' in problems(api, following("other", agentId="scribe"))


def test_a_skill_saved_on_windows_loads(api, model, install):
    install({"skills/brief/SKILL.md": "\ufeff" + skill_text("brief").replace("\n", "\r\n")})
    api.output(following("brief"))
    assert model.requests[0].system.endswith("\n\nBODY-OF-brief")


def test_only_a_skill_with_a_manifest_is_callable(api, model, install):
    install(double() | {"skills/brief/SKILL.md": skill_text("brief")})
    listed = {each["name"]: (each["callable"], each["inputSchema"]) for each in api.read("resources/skills")["items"]}
    assert listed == {"brief": (False, None), "double": (True, MANIFEST["inputSchema"])}
    assert (api.output(calling(), n=21), model.requests) == ({"double": 42}, [])
    assert "has no manifest.yaml" in problems(api, calling("brief"))


@pytest.mark.parametrize(
    ("files", "n", "code", "cause"),
    [
        (double(), "two", "INPUT_INVALID", "n should be of type integer"),
        (double("def main(inputs):\n    return {}"), 1, "OUTPUT_INVALID", "double is required"),
        (double("def main(inputs):\n    return 1 / 0"), 1, "CODE_FAILED", "line 2"),
        (double("def main(inputs):\n    while True: pass", timeoutSeconds=0.3), 1, "TIMEOUT", "0.3 s of its manifest"),
    ],
)
def test_a_call_keeps_to_its_manifest(api, install, files, n, code, cause):
    install(files)
    error = api.error(calling(), n=n)
    assert error["code"] == f"WORKFLOW_{code}"
    assert cause in error["message"]


@pytest.mark.parametrize(
    ("files", "graph", "cause"),
    [
        (double(), calling("dubble"), 'Did you mean "double"?'),
        (double(), calling(inputs={}), 'needs the input "n"'),
        (double(), calling(promptTemplate="x"), 'does not use "promptTemplate"'),
        (double(), following(), 'needs "skills"'),
        (double(entry="../../x.py") | {"x.py": ""}, calling(), "not a file in its folder"),
        (double(timeout=3), calling(), 'Unknown key "timeout"'),
        (double("def other(): pass"), calling(), "main"),
        (double(permissions={"allowedDomains": ["a.example"]}), calling(), "cpython"),
        (double() | {"extensions_config.json": {"skills": {"double": {"enabled": False}}}}, calling(), "disabled"),
        ({"skills/bad/SKILL.md": "# No front matter"}, following("bad"), "bad/SKILL.md cannot be used"),
    ],
)
def test_publishing_names_what_is_wrong(api, install, files, graph, cause):
    install(files)
    assert cause in problems(api, graph)


def test_the_example_runs(api, site, model, install):
    def script(request):
        match request.tool_results:
            case []:
                return [ToolCall("read_file", {"path": "template.md"})]
            case [template]:
                return [ToolCall("write_file", {"path": "RELEASE_NOTES.md", "content": template + request.prompt})]
        return ["A good release."]

    model.script = script
    shutil.copytree(EXAMPLE, site.library, dirs_exist_ok=True)
    run = api.run(read_graph(EXAMPLE / "workflow.yaml"), version="2.4.0")
    assert run["output"]["summary"] == "A good release."
    notes = api.files(run)["RELEASE_NOTES.md"].decode()
    assert "## Before you upgrade" in notes
    assert '"breaking":["remove the v1 API"],"features":["export a report as PDF"]' in notes
