import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from deertrail.services.cron import Schedule, checked_cron


def millis(text):
    return int(datetime.fromisoformat(text).timestamp()) * 1000


@pytest.mark.parametrize(
    ("cron", "zone", "after", "expected"),
    [
        ("0 9 * * *", "Europe/Berlin", "2027-03-27T08:00+01:00", "27 09:00+0100, 28 09:00+0200"),
        ("30 2 * * *", "America/New_York", "2027-03-13T12:00-05:00", "14 03:00-0400, 15 02:30-0400"),
        ("0,30 2,3 * * *", "America/New_York", "2027-03-14T00:00-05:00", "14 03:00-0400, 14 03:30-0400, 15 02:00-0400"),
        ("30 1 * * *", "America/New_York", "2027-11-07T00:00-04:00", "07 01:30-0400, 08 01:30-0500"),
        ("30 1 * * *", "America/New_York", "2027-11-07T01:10-05:00", "08 01:30-0500"),
        ("30 * * * *", "America/New_York", "2027-11-07T01:00-04:00", "07 01:30-0400, 07 01:30-0500, 07 02:30-0500"),
        ("30 * * * *", "America/New_York", "2027-03-14T01:00-05:00", "14 01:30-0500, 14 03:30-0400"),
        ("0 0 * * *", "America/Santiago", "2027-09-04T12:00-04:00", "05 01:00-0300, 06 00:00-0300"),
        ("0 */3 * * 0", "America/Havana", "2027-03-12T12:00-05:00", "14 03:00-0400"),
        ("0 */6 * * *", "Australia/Lord_Howe", "2027-10-03T00:10+10:30", "03 06:00+1100, 03 12:00+1100"),
        ("0 18 L * *", "Asia/Shanghai", "2028-02-01T00:00+08:00", "29 18:00+0800, 31 18:00+0800"),
    ],
)
def test_ticks_around_clock_changes(cron, zone, after, expected):
    tick, found = millis(after), []
    for _ in expected.split(", "):
        tick = Schedule(cron, zone).next_after(tick)
        found.append(f"{datetime.fromtimestamp(tick / 1000, ZoneInfo(zone)):%d %H:%M%z}")
    assert ", ".join(found) == expected


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        *(("Europe/Berlin", day) for day in ("2027-03-28", "2027-10-31")),
        *(("Australia/Lord_Howe", day) for day in ("2027-04-04", "2027-10-03")),
        *(("America/Santiago", day) for day in ("2027-04-04", "2027-09-05")),
    ],
)
def test_ticks_agree_with_watching_the_clock(zone, day):
    chance, start = random.Random(day), datetime.fromisoformat(day).replace(tzinfo=UTC) - timedelta(days=1)
    instants = [start + timedelta(minutes=minute) for minute in range(3 * 1440)]
    for _ in range(10):
        step, hour = chance.choice([7, 20, 45]), chance.choice([0, 1, 2, 3, 23])
        schedule, walls = Schedule(f"*/{step} {hour} * * *", zone), (at.astimezone(ZoneInfo(zone)) for at in instants)
        ticks = [int(wall.timestamp()) * 1000 for wall in walls if wall.hour == hour and wall.minute % step == 0]
        assert [schedule.next_after(tick) for tick in ticks[:-1]] == ticks[1:]
        for moment in (chance.randrange(ticks[0], ticks[-1]) for _ in range(20)):
            assert schedule.next_after(moment) == min(tick for tick in ticks if tick > moment)
            assert schedule.latest(ticks[0], moment) == max(tick for tick in ticks if tick <= moment)


def test_expressions_are_taken_as_people_type_them():
    assert checked_cron(" 30\t9  * * mon-fri\n") == "30 9 * * mon-fri"
    assert checked_cron("@Daily") == "0 0 * * *"
