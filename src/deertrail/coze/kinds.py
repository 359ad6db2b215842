"""Coze's node types, by their ids."""

from typing import NamedTuple

START, END, LLM, CODE, SELECTOR, SUBWORKFLOW, SQL, MESSAGE, TEXT = "1", "2", "3", "5", "8", "9", "12", "13", "15"
QUESTION, BREAK, ASSIGN, LOOP, INTENT, BATCH, CONTINUE, INPUT = "18", "19", "20", "21", "22", "28", "29", "30"
COMMENT, AGGREGATOR, HTTP, TO_JSON, FROM_JSON = "31", "32", "45", "58", "59"

KEPT = "kept"
"""Not one of Coze's: a graph's own node, which a canvas carries as the text of a Code node."""
KEPT_MARK = "// deertrail node:"

START_ID, END_ID = "100001", "900001"


class Wording(NamedTuple):
    english: str
    chinese: str


class Kind(NamedTuple):
    category: str
    name: Wording
    description: Wording


CATEGORIES = {
    "": Wording("", ""),
    "logic": Wording("Logic", "业务逻辑"),
    "people": Wording("Input and output", "输入与输出"),
    "data": Wording("Data", "数据"),
}


def _kind(category: str, name: str, description: str, chinese_name: str, chinese_description: str) -> Kind:
    return Kind(category, Wording(name, chinese_name), Wording(description, chinese_description))


KINDS = {
    START: _kind("people", "Start", "Declares the inputs of a run", "开始", "声明运行所需的输入"),
    END: _kind("people", "End", "Gives the run its output", "结束", "给出运行的结果"),
    LLM: _kind("", "LLM", "Asks a model", "大模型", "向模型提问"),
    SUBWORKFLOW: _kind("", "Workflow", "Runs another workflow", "工作流", "运行另一个工作流"),
    CODE: _kind("logic", "Code", "Runs Python in a sandbox", "代码", "在沙箱中运行 Python"),
    SELECTOR: _kind("logic", "Selector", "Takes the first branch that holds", "选择器", "走第一个成立的分支"),
    INTENT: _kind("logic", "Intent", "Lets a model choose a branch", "意图识别", "由模型选择分支"),
    LOOP: _kind("logic", "Loop", "Repeats its body in order", "循环", "按顺序重复执行循环体"),
    BATCH: _kind("logic", "Batch", "Runs its body for many items at once", "批处理", "对多个元素并行执行"),
    AGGREGATOR: _kind("logic", "Merge variables", "Takes the first value there is", "变量聚合", "取第一个非空的值"),
    BREAK: _kind("logic", "Break", "Ends the loop after this pass", "终止循环", "本轮结束后退出循环"),
    CONTINUE: _kind("logic", "Continue", "Ends this path of the pass", "继续循环", "结束本轮的这条路径"),
    ASSIGN: _kind("logic", "Set variable", "Changes a loop's variables", "设置变量", "修改循环的中间变量"),
    INPUT: _kind("people", "Input", "Waits for a person to fill in a form", "输入", "等待用户填写表单"),
    QUESTION: _kind("people", "Question", "Waits for a person's answer", "问答", "等待用户回答"),
    MESSAGE: _kind("people", "Output", "Sends a message in mid-run", "输出", "在运行途中发送消息"),
    SQL: _kind("data", "SQL", "Runs one read-only query", "SQL 自定义", "执行一条只读查询"),
    HTTP: _kind("data", "HTTP request", "Calls an HTTP API", "HTTP 请求", "调用 HTTP 接口"),
    TEXT: _kind("data", "Text", "Joins or splits text", "文本处理", "拼接或分隔文本"),
    TO_JSON: _kind("data", "To JSON", "Writes a value as JSON text", "JSON 序列化", "把值写成 JSON 文本"),
    FROM_JSON: _kind("data", "From JSON", "Reads a value from JSON text", "JSON 反序列化", "从 JSON 文本读出值"),
    COMMENT: _kind("", "Comment", "A note on the canvas", "注释", "画布上的备注"),
}
"""The types that have a counterpart."""

_WITHOUT_COUNTERPART = {
    ("plugin", "an HTTP, Code or skill node"): "4",
    ("knowledge base", "an HTTP node that calls your search service"): "6 27 60",
    ("global variable", "a loop variable, or an input and an output of the workflow"): "11 40",
    ("database", "a SQL node to read, or an HTTP node to write"): "42 43 44 46",
    ("message", "an input or an output of the workflow"): "37 55 56 57",
    ("conversation", "an input or an output of the workflow"): "38 39 51 52 53 54",
}


def no_counterpart(type: str, title: str) -> str:
    for (what, instead), types in _WITHOUT_COUNTERPART.items():
        if type in types.split():
            return f'"{title}" is a Coze {what} node (type {type}), which has no counterpart here. Use {instead}.'
    return f'"{title}" is a Coze node of type {type or "unknown"}, which has no counterpart here. Replace or remove it.'
