import time


def eventually(probe, seconds=30):
    """Returns the probe's first true result."""
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        if result := probe():
            return result
        time.sleep(0.02)
    raise AssertionError(f"Still false after {seconds} s")
