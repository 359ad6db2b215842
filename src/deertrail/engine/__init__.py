"""The scheduler: edges, scopes, attempts and limits. It reaches the world only through a `Host`."""
