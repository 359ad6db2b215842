"""What a test does when the machine lacks something that it needs."""

import os

import pytest


def missing(what):
    """Skips the test and says why. In CI it fails instead, so that nothing goes untested unnoticed."""
    reason = f"{what} is not available here"
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI must not skip its tests", pytrace=False)
    pytest.skip(reason)
