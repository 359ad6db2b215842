import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deertrail.connectors.scrub import Scrubber

SECRET = 'p/ss "wörd"+&=1'


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        quote(SECRET),
        quote(SECRET, safe=""),
        quote(SECRET, safe="").lower(),
        quote_plus(SECRET),
        "p/ss &quot;wörd&quot;+&amp;=1",
        SECRET.encode().decode("latin-1"),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1],
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        base64.b64encode(SECRET.encode()).decode(),
        base64.urlsafe_b64encode(SECRET.encode()).decode().rstrip("="),
    ],
)
def test_each_encoding_of_a_secret_is_replaced(form):
    scrubber = Scrubber([SECRET])
    assert scrubber.text(f"<{form}>") == "<***>"
    assert scrubber.bytes(f"<{form}>".encode()) == b"<***>"
    assert scrubber.json({form: [{"a": f"<{form}>"}, 1, None]}) == {"***": [{"a": "<***>"}, 1, None]}


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary(max_size=8), st.binary(max_size=8))
def test_a_secret_is_found_inside_longer_base64(before, after):
    encoded = base64.b64encode(before + SECRET.encode() + after).decode()
    left = Scrubber([SECRET]).text(encoded).replace("***", "")
    assert len(encoded) - len(left) >= len(SECRET.encode()) * 4 // 3 - 2


def test_the_parts_of_an_authorization_header_are_secret_too():
    basic = "Basic " + base64.b64encode(b"reporter:hunter22").decode()
    scrubber = Scrubber(["Bearer abc-123", basic])
    assert scrubber.text("abc-123, reporter, hunter22, Bearer") == "***, reporter, ***, Bearer"


@pytest.mark.parametrize("header", ["Api-Key hunter22", "Token token=hunter22", 'Sig id="reporter", secret="hunter22"'])
def test_a_secret_is_found_under_any_scheme(header):
    assert Scrubber([header]).text("reporter gave hunter22") == "reporter gave ***"


def test_trivial_values_leave_results_alone():
    scrubber = Scrubber(["", "1", "true", "zh-CN", "202401", "2024-06-01", "application/json; charset=utf-8"])
    result = {"n": 1, "text": "1 true zh-CN 202401 2024-06-01 application/json; charset=utf-8"}
    assert not scrubber
    assert scrubber.json(result) == result


def test_a_secret_that_holds_another_leaves_nothing():
    assert Scrubber(["abcdef", "abcdef-and-more"]).text("abcdef-and-more") == "***"


def test_a_numeric_secret_is_replaced_as_a_number_too():
    assert Scrubber(["48151623"]).json([48151623, 481516230, "48151623"]) == ["***", 481516230, "***"]


def test_the_given_value_is_not_changed():
    value = {"a": ["abcdef"]}
    assert (Scrubber(["abcdef"]).json(value), value) == ({"a": ["***"]}, {"a": ["abcdef"]})
