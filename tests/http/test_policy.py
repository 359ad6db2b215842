"""The address, domain and path rules, as pure functions: no test here opens a socket."""

import posixpath
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deertrail.connectors.http import urls
from deertrail.connectors.http.policy import address_allowed, domain_allowed
from deertrail.errors import Code, WorkflowError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)

PRIVATE = [
    *("127.0.0.1", "127.255.0.9", "10.0.0.1", "172.16.0.1", "172.31.255.255", "192.168.1.1", "100.64.0.1", "0.0.0.0"),
    *("198.18.0.1", "192.0.2.1", "192.0.0.8", "192.88.99.1", "240.0.0.1", "255.255.255.255"),
    *("::1", "::", "fc00::1", "fd12:3456::1", "fec0::1", "2001:db8::1", "2001::1", "64:ff9b:1::1", "::127.0.0.1"),
    *("::ffff:127.0.0.1", "::ffff:a00:1", "::ffff:0:10.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::"),
]
NEVER = [
    *("169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "192.0.0.192", "224.0.0.1"),
    *("fe80::1", "fe80::1%eth0", "fd00:ec2::254", "fd20:ce::254", "ff02::1"),
    *("::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::"),
    *("", "localhost", "2130706433", "127.1", "0x7f.0.0.1", "0177.0.0.1"),
]


@pytest.mark.parametrize("address", ["93.184.216.34", "172.32.0.1", "2606:4700::1", "64:ff9b::93.184.216.34"])
def test_public_addresses_are_allowed(address):
    assert address_allowed(address)


@pytest.mark.parametrize("address", PRIVATE)
def test_private_addresses_need_permission(address):
    assert (address_allowed(address), address_allowed(address, private=True)) == (False, True)


@pytest.mark.parametrize("address", NEVER)
def test_metadata_link_local_and_malformed_addresses_are_never_allowed(address):
    assert (address_allowed(address), address_allowed(address, private=True)) == (False, False)


@seeded
@given(st.integers(0, 2**32 - 1), st.booleans())
def test_an_ipv4_address_is_judged_alike_in_every_ipv6_form(number, private):
    plain = IPv4Address(number)
    forms = [f"::ffff:{plain}", f"64:ff9b::{plain}", str(IPv6Address(0x2002 << 112 | number << 80))]
    assert {address_allowed(form, private=private) for form in forms} == {address_allowed(str(plain), private=private)}


@pytest.mark.parametrize(
    ("host", "pattern", "expected"),
    [
        ("api.example.com", "api.example.com", True),
        ("API.Example.com.", "api.example.COM", True),
        ("a.b.example.com", "*.example.com", True),
        ("xn--fsqu00a.example", "例子.example", True),
        ("example.com", "*.example.com", False),
        ("a.example.com", "example.com", False),
        ("badexample.com", "*.example.com", False),
        ("example.com.other.example", "example.com", False),
        ("other.example/.example.com", "*.example.com", False),
        ("", "*.example.com", False),
    ],
)
def test_domains_match_by_whole_labels(host, pattern, expected):
    assert domain_allowed(host, [pattern]) is expected


BASE = urls.parse("https://api.example.com/v1/")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("", "https://api.example.com/v1/"),
        ("?a", "https://api.example.com/v1/?a"),
        ("/items", "https://api.example.com/v1/items"),
        ("items:batch?x=%2f&y=a+b#top", "https://api.example.com/v1/items:batch?x=%2f&y=a+b"),
        ("/报 告\r\n", "https://api.example.com/v1/%E6%8A%A5%20%E5%91%8A%0D%0A"),
        ("HTTPS://API.example.com:443/v1", "https://api.example.com/v1"),
        ("/files/..%2Fa?next=../..", "https://api.example.com/v1/files/..%2Fa?next=../.."),
    ],
)
def test_urls_under_the_base(url, expected):
    target = urls.resolve(url, BASE)
    assert (str(target), target.is_under(BASE)) == (expected, True)


@pytest.mark.parametrize(
    "url",
    [
        *("..", "/a/../../x", "/%2e%2E/x", "/..%2Fx", "/..%5Cx", "/..;/x", "/%252e%252e/x", "/a%2Fb/../../x", "/.//.."),
        *("https://api.example.com/v10", "https://api.example.com/x/../v1/a", "http://api.example.com/v1/a"),
        *("https://api.example.com:8443/v1/a", "https://api.example.com.other.example/v1/a"),
    ],
)
def test_urls_outside_the_base(url):
    assert not urls.resolve(url, BASE).is_under(BASE)


@pytest.mark.parametrize(
    "url",
    [
        *("//other.example/v1", "file:///etc/hosts", "https://api.example.com@other.example/", "https://", "http://:1"),
        *("https://a b/", "https://a\\b/", "https://a:99999/", "https://a:0/", "https://[::1/", "https://a..b/"),
    ],
)
def test_urls_that_are_refused(url):
    with pytest.raises(WorkflowError) as refusal:
        urls.resolve(url, BASE)
    assert refusal.value.code is Code.HTTP_POLICY_DENIED


@seeded
@given(st.lists(st.sampled_from(["..", ".", "a", "/", "/", "%2e", "%2F", "v1"]), max_size=10).map("".join))
def test_no_reading_of_an_accepted_path_leaves_the_base(tail):
    target = urls.parse(f"https://api.example.com/v1/{tail}")
    readings = [target.path, target.path.replace("%2e", "."), unquote(target.path)]
    stays = all(f"{posixpath.normpath(path)}/".startswith("/v1/") for path in readings)
    assert stays or not target.is_under(BASE)
