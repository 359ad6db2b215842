"""The long part, cut to one fault of each kind."""

import json
import subprocess

import pytest

from tests.faults import storm
from tests.kit.site import STORES


@pytest.mark.parametrize("store", STORES)
def test_a_small_storm_breaks_no_promise(store, pytestconfig):
    kinds = 5 if store == "sqlite" else 7
    command = storm.command(store, "--runs", 30, "--faults", kinds)
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert (len(figures["kinds"]), figures["violations"]) == (kinds, 0)
    assert sum(figures["endings"].values()) == figures["runs"] >= 30
