"""The HTTP API: parse a request, call a service, reply."""
