from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from deertrail.settings import Settings


def names_in(model):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation)[:1])
        section = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        yield from names_in(section) if section else [name]


def test_the_manual_names_every_setting():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md")).lower()
    assert [name for name in names_in(Settings) if name not in manual] == []


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"retention__runs_days": 0}, "DEERTRAIL_RETENTION__RUNS_DAYS"),
        ({"auth__deerflow_login": True}, "DEERTRAIL_DEERFLOW__URL"),
        ({"auth__oidc__issuer": "https://login.example"}, "DEERTRAIL_AUTH__OIDC__AUDIENCE"),
    ],
)
def test_a_wrong_setting_stops_the_start_and_is_named(new_site, wrong, named):
    refused = new_site(**wrong).command("worker")
    assert refused.returncode == 1
    assert named in refused.stderr
    assert "Traceback" not in refused.stderr
