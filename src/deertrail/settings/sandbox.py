from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from deertrail.errors import WorkflowError, over_limit
from deertrail.settings.http import DomainPattern
from deertrail.settings.limits import MB
from deertrail.settings.section import Section


class SandboxSettings(Section):
    """What code nodes may use."""

    python: Path | None = None
    """The interpreter for `cpython`, such as a virtual environment's. By default, the standard library alone."""
    bubblewrap: str = "bwrap"
    """The bubblewrap program, by name or path."""
    private_domains: list[DomainPattern] = []
    """Hosts that `cpython` code may reach at a private address, if its `allowedDomains` has them too."""
    max_running: PositiveInt = 16
    """How many sandboxes one worker runs at once. The rest wait their turn."""
    max_memory_bytes: PositiveInt = 512 * MB
    """How much memory one call may use."""
    max_cpu_seconds: PositiveFloat = 300
    """How long one call may compute, whatever its timeout."""
    max_disk_bytes: PositiveInt = 128 * MB
    """How much each of /inputs, /outputs and /tmp may hold."""
    max_processes: PositiveInt = 32
    """How many processes and threads one `cpython` call may have."""
    max_file_operations: PositiveInt = 200_000
    """How many reads, writes and sleeps one Monty call may make."""
    max_printed_characters: PositiveInt = 100_000
    """How much of what one call prints is kept."""
    max_source_characters: PositiveInt = 200_000
    """How long the code may be."""

    def exceeded(self, name: str, what: str) -> WorkflowError:
        """The error for the limit `name`; `what` reads like "The code used more memory"."""
        return over_limit(what, getattr(self, name), f"DEERTRAIL_SANDBOX__{name.upper()}")
