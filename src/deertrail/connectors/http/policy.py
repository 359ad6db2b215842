"""Which addresses, domains and methods may be called. Nothing here touches the network."""

from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from deertrail.errors import Code, WorkflowError
from deertrail.settings.http import HttpSettings

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What `is_global` lets through in some versions of Python: protocol assignments, relays, Teredo and documentation.
_SPECIAL = [ip_network(block) for block in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20")]
# The metadata services that are not link-local: Alibaba Cloud, Azure, Oracle Cloud, AWS and Google Cloud.
_METADATA = [
    ip_network(block)
    for block in ("100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128")
]


@lru_cache(maxsize=1024)
def address_allowed(address: str, *, private: bool = False) -> bool:
    """Whether a socket may be opened to an IP address. Even `private` leaves out link-local and metadata addresses."""
    try:
        ip = _unwrap(ip_address(address.partition("%")[0]))
    except ValueError:
        return False
    if ip.is_link_local or ip.is_multicast or any(ip in block for block in _METADATA):
        return False
    if private:
        return True
    return ip.is_global and (ip.version == 4 or ip in _GLOBAL_UNICAST) and not any(ip in block for block in _SPECIAL)


def _unwrap(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(ip, IPv4Address):
        return ip
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip


def domain_allowed(host: str, patterns: Iterable[str]) -> bool:
    """`example.com` matches that host alone; `*.example.com` matches those under it, at any depth."""
    if not (name := _canonical(host)):
        return False
    return any(
        name.endswith(f".{_canonical(pattern[2:])}") if pattern.startswith("*.") else name == _canonical(pattern)
        for pattern in patterns
    )


@lru_cache(maxsize=1024)
def _canonical(host: str) -> str | None:
    try:
        return (URL.build(scheme="http", host=host.strip("[]")).raw_host or "").rstrip(".")
    except ValueError:
        return None


def check_host(host: str, settings: HttpSettings) -> None:
    if settings.allowed_domains is not None and not domain_allowed(host, settings.allowed_domains):
        raise denied(f'"{host}" is not an allowed domain. An admin can add it to DEERTRAIL_HTTP__ALLOWED_DOMAINS.')


def check_method(method: str, settings: HttpSettings) -> None:
    if method not in settings.allowed_methods:
        raise denied(f"The method {method} is not allowed. An admin can add it to DEERTRAIL_HTTP__ALLOWED_METHODS.")


def denied(message: str) -> WorkflowError:
    return WorkflowError(Code.HTTP_POLICY_DENIED, message)
