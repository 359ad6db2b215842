import json
import os
import pty
import re
import select
from contextlib import suppress

from tests.cli.commands import begin, output, run
from tests.kit.graphs import fields, flow, foreach, node
from tests.kit.waiting import eventually

FORM = fields(count={"type": "integer", "minimum": 1})
FORM["properties"] |= {"size": {"enum": ["S", "L"], "default": "S"}, "note": {"type": "string"}}
ASK = node("ask", "human_input", prompt="How [red]many\x1b[2J?", formSchema=FORM, actions=["order", "drop"])
ORDER = flow([ASK], "start ask.order end", "ask.drop end", output={"answer": "{{ nodes.ask.data }}"})


def test_piped_lines_fill_the_form_then_choose_the_action(site):
    answer = output(site, ORDER, input="\ufeff3\r\n\r\n急用\r\n2")["answer"]
    assert answer == {"action": "drop", "values": {"count": 3, "note": "急用", "size": "S"}}


def test_each_item_gets_its_own_answer(site):
    ask = node("ask", "human_input", prompt="{{ loops.each.item }}?", formSchema=fields(word="string"))
    each = foreach("each", ["a", "b", "c"], [ask], collect="{{ loops.each.item }}{{ nodes.ask.data.values.word }}")
    graph = flow([each], output={"all": "{{ nodes.each.data.results }}"})
    assert output(site, graph, input="1\n2\n3\n") == {"all": ["a1", "b2", "c3"]}


def test_at_the_end_of_input_the_run_waits_and_can_be_answered_elsewhere(site, api):
    done = run(site, ORDER, input="3\n")
    assert (done.returncode, 'The input ended before "ask" was answered' in done.stderr) == (1, True)
    waiting = api.read(f"runs/{re.search(r'run_[0-9a-f]+', done.stderr)[0]}")
    api.answer(waiting, waiting["pendingInputs"][0], "order", count=5)
    assert api.result(waiting)["answer"]["values"]["count"] == 5


def test_a_wrong_piped_line_never_lets_the_next_one_stand_in(site):
    done = run(site, ORDER, input="3\n\n\nordr\norder\n")
    assert (done.returncode, done.stdout, '"ordr" is not one of the choices' in done.stderr) == (1, "", True)


def test_a_question_that_times_out_stops_asking(site):
    graph = flow([node("ask", "human_input", timeoutSeconds=0.3)], "start ask.timeout end", output={"late": True})
    with begin(site, graph, "--json") as process:
        assert (process.wait(60), json.load(process.stdout)) == (0, {"late": True})


def test_an_uncertain_effect_is_skipped_with_the_values_given(site, api, remote):
    remote.gate("/pay")
    graph = flow([api.http_nodes(remote)("pay", timeoutSeconds=1)], output={"paid": "{{ nodes.pay.data }}"})
    assert output(site, graph, input='skip\n{"receipt": 7}\n') == {"paid": {"receipt": 7}}
    assert len(remote.at("/pay")) == 1


def test_on_a_terminal_a_wrong_answer_is_asked_again_and_the_tree_is_drawn(site, monkeypatch):
    monkeypatch.setitem(site.env, "TERM", "xterm")
    screen, terminal = pty.openpty()
    shown = bytearray()

    def shows(text):
        with suppress(OSError):
            while select.select([screen], [], [], 0)[0]:
                shown.extend(os.read(screen, 65536))
        return text in re.sub(r"\x1b\[[\d;]*m", "", shown.decode(errors="replace"))

    with begin(site, ORDER, stdin=terminal, stderr=terminal) as process:
        try:
            eventually(lambda: shows("count [integer]: "))
            os.write(screen, b"0\nmany\n2\nM\nL\n\n\nORDER\n")
            eventually(lambda: shows("✓ end"))
            assert process.stdout.read() == "answer:\n  action: order\n  values:\n    count: 2\n    size: L\n"
        finally:
            process.kill()
    assert shows("How [red]many\\u001b[2J?")
    assert shows("should be of type integer")
    os.close(screen)
    os.close(terminal)
