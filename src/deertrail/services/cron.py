"""When a schedule ticks. Times are in milliseconds."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_FORM = 'Write five fields (minute, hour, day of month, month, day of week), as in "30 9 * * MON-FRI".'


def checked_cron(text: str) -> str:
    """The expression in its plain form."""
    fields = _SHORTHANDS.get(text.strip().lower(), text).split()
    if len(fields) != 5:
        raise ValueError(f"This has {len(fields)} field{'' if len(fields) == 1 else 's'}. {_FORM}")
    try:
        next(CronSim(cron := " ".join(fields), datetime.now(UTC)))
    except CronSimError as invalid:
        raise ValueError(f"{invalid}. {_FORM}") from None
    except StopIteration:
        raise ValueError("No date ever matches this.") from None
    return cron


@dataclass(frozen=True)
class Schedule:
    cron: str
    timezone: str

    def next_after(self, moment: int) -> int | None:
        """The library only matches wall times: given a zone, it errs at half-hour changes and at those at midnight."""
        zone = ZoneInfo(self.timezone)
        local = datetime.fromtimestamp(moment // 1000, zone)
        about_to_repeat = max(local.replace(fold=1).timestamp() - local.timestamp(), 0)
        ticks: list[int] = []
        for wall in CronSim(self.cron, local.replace(tzinfo=None) - timedelta(seconds=about_to_repeat)):
            rounds = self._instants(wall.replace(tzinfo=zone))
            ticks += [tick for tick in rounds if tick > moment]
            if rounds and rounds[0] > moment:
                return min(ticks)
        return None

    def _instants(self, wall: datetime) -> list[int]:
        """As in Debian's cron: a set time of day happens once whatever the clocks do, and a `*` follows the clock."""
        first, second = (int(wall.replace(fold=fold).timestamp()) * 1000 for fold in (0, 1))
        follows_clock = any(field.startswith("*") for field in self.cron.split()[:2])
        if first <= second:
            return [first, second] if follows_clock else [first]
        return [] if follows_clock else self._instants(wall + timedelta(minutes=1))  # The clocks jump over it.

    def latest(self, first: int, until: int) -> int:
        """The last tick up to `until`, given an earlier one. It halves the span, so a long outage costs no more."""
        while (tick := self.next_after(first)) is not None and tick <= until:
            middle = (tick + until) // 2
            later = self.next_after(middle)
            first, until = (later, until) if later is not None and later <= until else (tick, middle)
        return first
