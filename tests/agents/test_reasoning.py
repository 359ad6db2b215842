"""Reasoning is taken out of a reply in the same way, wherever the stream happens to cut it."""

import random
import threading

import pytest

from deertrail.connectors.agents.voice import ThinkFilter
from tests.agents.helpers import asking, on_record
from tests.kit.model import Reasoning


def stream(pieces, **options):
    said = []
    message = ThinkFilter(said.append, **options)
    for piece in pieces:
        message.feed(piece)
    return message.close(), "".join(said)


def cuttings(text):
    yield [text]
    yield list(text)
    chance = random.Random(text)
    for _ in range(50):
        cuts = sorted(chance.choices(range(len(text) + 1), k=chance.randint(1, 8)))
        yield [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>hidden</think>\n\nHello", "Hello"),
        ("\n <think>a < b <think> </thin</think>Hello \n", "Hello \n"),
        ("One <think>hidden</think>two<think></think>.", "One two."),
        ("<think>never closed", ""),
        ("</think>\nHello", "Hello"),
        ('<think>{"a": 1}</think>```json\n{"a": 2}\n```', '```json\n{"a": 2}\n```'),
        ('{"a": "\\""}<think>hidden</think>', '{"a": "\\""}'),
    ],
)
def test_reasoning_is_left_out(text, answer):
    assert {stream(pieces) for pieces in cuttings(text)} == {(answer, answer)}


@pytest.mark.parametrize(
    "text",
    [
        "  indented\n",
        "  <b>1 < 2</b> <thinking> <",
        " <thi",
        "Models write `<think>` first and `</think>`\nlast.",
        "Open with the <think> tag, and go on.",
        '{"tags": "<think>kept</think>", "more": "\\"<think>too</think>"}',
    ],
)
def test_text_that_only_looks_like_reasoning_is_kept(text):
    assert {stream(pieces) for pieces in cuttings(text)} == {(text, text)}


def test_reasoning_whose_opening_tag_was_never_sent_is_left_out_of_the_answer():
    for pieces in cuttings("Let me see.\n</think>\n\nHello"):
        assert stream(pieces)[0] == "Hello"
        assert stream(pieces, starts_thinking=True) == ("Hello", "Hello")


def test_a_model_that_usually_starts_thinking_may_answer_at_once():
    assert stream(["Hel", "lo"], starts_thinking=True) == ("Hello", "Hello")


def test_an_answer_may_follow_the_closing_tag_at_once():
    assert {stream(pieces)[0] for pieces in cuttings("Let me see.</think>Hello")} == {"Hello"}
    assert stream(["模型用</think>结束思考"])[0] == "模型用</think>结束思考"


@pytest.mark.parametrize("thought", ["", "Let me see</think>", "<think>hidden</think>\n", "Say {}\n</think>\n\n"])
@pytest.mark.parametrize("answer", ['{"a": "</think>"}', '```json\n{"a": 1}\n```'])
def test_where_json_is_wanted_no_reasoning_is_streamed(thought, answer):
    assert {stream(pieces, wants_json=True) for pieces in cuttings(thought + answer)} == {(answer, answer)}


def test_models_known_to_start_thinking_need_no_setting(api, model):
    model.answer(["HIDDEN", "</think>", "Hello"])
    run = api.run(asking(model="deepseek-ai/DeepSeek-R1-Distill-Qwen-7B"))
    assert (run["output"], "HIDDEN" in on_record(api, run)) == ({"answer": "Hello"}, False)


def test_their_answers_still_stream_if_the_server_sends_reasoning_apart(api, model):
    model.answer([Reasoning("HIDDEN"), "Hel", rest := threading.Event(), "lo"])
    run = api.start(asking(model="QwQ-32B"))
    first = next(event for event in api.follow(run) if event["type"] == "node.output.delta")
    assert first["data"]["delta"] == "Hel"
    rest.set()
    assert api.rest(run)["output"] == {"answer": "Hello"}
