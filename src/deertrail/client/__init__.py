"""The Python client of a deertrail server."""

from deertrail.client.calls import Client
from deertrail.client.records import Artifact, Event, Issue, Question, Run, Usage, Version, Workflow

__all__ = ["Artifact", "Client", "Event", "Issue", "Question", "Run", "Usage", "Version", "Workflow"]
