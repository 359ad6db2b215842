import io

from rich.cells import cell_len
from rich.console import Console

from deertrail.cli.live import LiveTree


def event(type, path, **data):
    return {"type": type, "path": path, "data": {"attempt": 1, "durationMs": 5} | data}


def picture(events):
    console = Console(file=io.StringIO(), width=60)
    tree = LiveTree(console)
    with tree.showing():
        for each in events:
            tree.add(each)
    return console.file.getvalue().strip("\n").splitlines()


async def test_ten_thousand_items_share_a_row():
    events = [event("node.started", "each", nodeType="foreach")]
    for index in range(10_000):
        events.append(event("node.started", f"each[{index}]/get", nodeType="http"))
        if index == 7:
            events.append(event("node.failed", "each[7]/get", error={"message": "[/bold] 404"}))
        elif index < 9998:
            events.append(event("node.completed", f"each[{index}]/get"))
    assert [line[4:] for line in picture(events)[1:]] == [
        "get  http · 9,997 completed · 1 failed · 2 running",
        "│ [/bold] 404",
    ]


async def test_only_the_latest_attempts_text_is_shown_and_stays_text():
    lines = picture(
        [
            event("node.started", "again[0]/write"),
            event("node.output.delta", "again[0]/write", delta="old"),
            event("node.failed", "again[0]/write", willRetry=True),
            event("node.started", "again[0]/write", attempt=2),
            event("node.output.delta", "again[0]/write", delta="[red]:smile:", attempt=2),
            event("node.output.delta", "again[0]/write", delta="\x1b]0;title\x07", attempt=2),
        ]
    )
    assert [line[4:] for line in lines[1:]] == ["write  attempt 2", "│ [red]:smile:\\u001b]0;title\\u0007"]


async def test_a_large_graph_keeps_what_is_at_work_in_view():
    events = [event("node.started", "slow"), event("node.output.delta", "slow", delta="很长的回答" * 5000)]
    lines = picture(events + [event("node.completed", f"n{index}") for index in range(2000)])
    assert len(lines) <= 60
    assert max(map(cell_len, lines)) < 60
    assert (lines[0], lines[1][2:6], lines[-1][2:7]) == ("… 1,946 more nodes", "slow", "n1999")
