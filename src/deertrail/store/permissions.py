"""Who may do and see what. Every such decision is made here, for requests and for running graphs alike."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, get_args

import msgspec

Permission = Literal["view", "edit", "publish", "run", "manage_data_source", "view_sensitive_output"]
ALL_PERMISSIONS: frozenset[Permission] = frozenset(get_args(Permission))
GROUP = "group:"
METRICS_GROUP = "metrics"

# Audiences: who may see a guarded part of an event or record. Further words follow after spaces.
RUNNER = "runner"
"""Whoever started the run, and holders of view_sensitive_output."""
SENSITIVE = "sensitive"
"""Holders of view_sensitive_output. Both are followed by the sub-workflows on which that is needed too."""
ASKED = "asked"
"""Those who may read a question; followed by its assignees."""
ANSWERER = "answerer"
"""Those who may answer a question; followed by its assignees."""


class User(msgspec.Struct, frozen=True):
    id: str
    admin: bool
    manages_data_sources: bool
    disabled: bool
    groups: list[str]
    created_at: int

    @property
    def subjects(self) -> list[str]:
        """The names under which the user can be given a grant or a question."""
        return [self.id, *(GROUP + group for group in self.groups)]


def in_order(permissions: Iterable[Permission]) -> list[Permission]:
    return sorted(set(permissions), key=get_args(Permission).index)


def permissions_on(user: User, owner_id: str, grants: Mapping[str, Iterable[Permission]]) -> frozenset[Permission]:
    """Any grant at all includes `view`."""
    if user.disabled:
        return frozenset()
    if user.admin or user.id == owner_id:
        return ALL_PERMISSIONS
    granted = frozenset(permission for subject in user.subjects for permission in grants.get(subject, ()))
    return granted.union(("view",)) if granted else granted


def may_use_source(user: User, scope: str, created_by: str) -> bool:
    return not user.disabled and (
        user.admin or user.id == created_by or scope == "global" or (scope.startswith(GROUP) and scope in user.subjects)
    )


def may_register_sources(user: User) -> bool:
    return user.admin or user.manages_data_sources


def may_change_source(user: User, created_by: str) -> bool:
    return user.admin or (user.manages_data_sources and user.id == created_by)


def may_read_metrics(user: User) -> bool:
    """The group spares a scraper an admin's token."""
    return user.admin or METRICS_GROUP in user.groups


def audience(kind: str, words: Iterable[str]) -> str:
    return " ".join((kind, *words))


@dataclass(frozen=True)
class Viewer:
    """One reader of one run."""

    user: User
    permissions: frozenset[Permission]
    is_runner: bool
    in_charge: bool
    """An admin or the workflow's owner, who may steer anyone's run."""
    open_children: Collection[str]
    """The sub-workflows on which the reader has view_sensitive_output."""
    may_act: bool = True
    """False for an embedded page that was not given `run`."""

    @property
    def may_steer(self) -> bool:
        """Whether the reader may cancel or retry the run, and answer its unassigned questions."""
        return "run" in self.permissions and (self.is_runner or self.in_charge)

    def may_answer(self, assignees: Collection[str]) -> bool:
        if not assignees:
            return self.may_steer
        return self.may_act and (self.user.admin or any(subject in assignees for subject in self.user.subjects))

    def sees(self, audience: str) -> bool:
        kind, *words = audience.split()
        sensitive = "view_sensitive_output" in self.permissions
        if kind in (ANSWERER, ASKED):
            return self.may_answer(words) or (kind == ASKED and (sensitive or self.is_runner))
        if kind == RUNNER and self.is_runner:
            return True
        return sensitive and all(child in self.open_children for child in words)
