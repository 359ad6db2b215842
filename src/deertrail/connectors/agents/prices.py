"""What a model call costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

from pydantic import ValidationError

from deertrail.connectors.agents.profiles import Profile
from deertrail.settings.agents import AgentSettings, Price


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0
    cached: int = 0
    """The part of `input` that the provider read from its cache."""


Tariff = Callable[[Tokens], float]


def tariff(profile: Profile, settings: AgentSettings) -> Tariff | None:
    """None if the price in US dollars is not known. The first use imports the price list: call it off the loop."""
    if price := settings.prices.get(profile.name) or settings.prices.get(profile.name.lower()):
        return partial(_at_price, price)
    if isinstance(pricing := profile.get("pricing"), dict):
        if str(pricing.get("currency") or "USD").strip().upper() != "USD":
            return None
        try:
            return partial(_at_price, Price.model_validate(pricing, extra="ignore"))
        except ValidationError:
            return None
    url = profile.get("base_url") or profile.get("api_base")
    return _listed(str(profile.get("model") or profile.name), str(url) if url else None)


def _at_price(price: Price, tokens: Tokens) -> float:
    hit = price.input_per_million if price.input_cache_hit_per_million is None else price.input_cache_hit_per_million
    fresh = tokens.input - tokens.cached
    return (fresh * price.input_per_million + tokens.cached * hit + tokens.output * price.output_per_million) / 1e6


@lru_cache(maxsize=256)
def _listed(model: str, url: str | None) -> Tariff | None:
    """From the list that comes with genai-prices: the price at that address, or else the maker's own."""
    from genai_prices import Usage, calc_price

    def cost(provider_url: str | None, tokens: Tokens) -> float:
        usage = Usage(input_tokens=tokens.input, output_tokens=tokens.output, cache_read_tokens=tokens.cached)
        return float(calc_price(usage, model, provider_api_url=provider_url).total_price)

    for provider_url in (url, None):
        try:
            cost(provider_url, Tokens(1, 1))
        except LookupError:
            continue
        return partial(cost, provider_url)
    return None
