"""Reasoning is taken out of a reply in the same way, wherever the stream happens to cut it."""

import random

import pytest

from deertrail.connectors.agents.voice import ThinkFilter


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
