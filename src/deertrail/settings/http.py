import re
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, PositiveFloat, PositiveInt

from deertrail.settings.limits import MB
from deertrail.settings.section import Section

_MethodName = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]
Method = Annotated[_MethodName, BeforeValidator(lambda name: name.strip().upper() if isinstance(name, str) else name)]


def _check_domain(pattern: str) -> str:
    if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*", pattern):
        raise ValueError('Write a domain as "api.example.com" or "*.example.com", with no scheme, port or path.')
    return pattern


DomainPattern = Annotated[str, AfterValidator(_check_domain)]


class HttpSettings(Section):
    """What http nodes may do."""

    allowed_methods: list[Method] = list(get_args(_MethodName))
    """The methods that any node may use. A data source narrows them further."""
    allowed_domains: list[DomainPattern] | None = None
    """The only hosts that may be called, such as `api.example.com` or `*.example.com`. By default, any."""
    connect_timeout_seconds: PositiveFloat = 10
    """How long finding a host and connecting to it may take."""
    read_timeout_seconds: PositiveFloat = 120
    """How long a server may stay silent, for a node with no `timeoutSeconds` of its own."""
    keep_alive_seconds: PositiveFloat = 1.5
    """How long an idle connection is reused. Keep it under the servers' own limit, which can be as low as 2."""
    max_redirects: NonNegativeInt = 5
    """How many redirects a node with `followRedirects` follows."""
    max_response_bytes: PositiveInt = 32 * MB
    """How large a response may be, after decompression."""
    max_upload_bytes: PositiveInt = 64 * MB
    """How large the files of one request may be together."""
