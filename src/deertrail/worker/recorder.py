"""Turns what the engine does into rows and events."""

import secrets
from collections.abc import Mapping
from functools import partial
from typing import Any

from deertrail import jsontext, monitoring
from deertrail.engine.records import Execution, Question, Usage
from deertrail.jsontext import Json
from deertrail.masking import Masker, abridge
from deertrail.settings.limits import Limits
from deertrail.store import audit, tables
from deertrail.store.artifacts import Artifact
from deertrail.store.columns import iso, new_id, now
from deertrail.store.events import Event, Guarded, preview
from deertrail.store.executions import EXTRAS, audience_of, ending_event, node_event
from deertrail.store.journal import RunLog
from deertrail.store.permissions import ANSWERER, ASKED, RUNNER, audience
from deertrail.store.values import LARGE_BYTES, Packer

PREVIEW_BYTES = LARGE_BYTES // 2
"""A value this short holds no link, so its packed text names every field that there is to mask."""


class Recorder:
    def __init__(self, log: RunLog, limits: Limits, masker: Masker) -> None:
        self.limits = limits
        self.packer = Packer(log.run.family_id, limits, partial(log.add_row, tables.large_values))
        self._log = log
        self._run = log.run
        self._masker = masker
        self._href = f"/api/workflows/runs/{log.run.id}"
        self._event_room = max(limits.max_event_bytes - 2048, 256)
        self._preview_bytes = min(PREVIEW_BYTES, self._event_room // 2)

    def run_started(self, kept: list[Execution]) -> None:
        """`kept` is what a retry or fork took over. It is told here, so that the events alone give the picture."""
        events = self._log.entries.events
        events.append(Event("run.started", now(), {"startedAt": iso(self._log.started_at)}))
        for execution in kept:
            if execution.result:
                shown = None if execution.status == "skipped" else self._preview("output", execution.result.data)
                events.append(ending_event(execution, shown, kept=True))
            else:
                self._event("node.started", execution, {"attempt": execution.attempt, "kept": True}, {})

    def run_completed(self, output: Json, artifacts: list[Artifact], usage: Usage) -> None:
        packed, size = self.packer.pack(output, "The output")
        files = (
            preview(
                "artifacts", [each.to_json() for each in artifacts], self._event_room // 3, f"{self._href}/artifacts"
            )
            if artifacts
            else {"artifacts": []}
        )
        room = self._event_room * 2 // 3
        shown = files | ({"output": output} if size <= room else preview("output", output, room, self._href))
        entries, at = self._log.entries, now()
        entries.events.append(
            Event("run.completed", at, {"finishedAt": iso(at), "usage": usage}, [(RUNNER, shown, None)])
        )
        entries.output = packed

    def queued(self, node_id: str, path: str) -> None:
        self._log.entries.events.append(Event("node.queued", now(), {}, (), node_id, path))

    def started(self, execution: Execution, inputs: Json) -> None:
        packed, size = self.packer.pack(inputs, "The node's input")
        execution.started_at = now()
        self._log.put(execution)[1] = packed
        public = {"attempt": execution.attempt, "nodeType": execution.node_type}
        self._event("node.started", execution, public, self._preview("input", inputs, packed, size))

    def changed(self, execution: Execution) -> None:
        self._log.put(execution)

    def ended(self, execution: Execution, *, will_retry: bool = False) -> None:
        data = extras = shown = None
        if (result := execution.result) and result.status != "skipped":
            data, size = self.packer.pack(result.data, "The node's result")
            shown = self._preview("output", result.data, data, size)
            if result.messages or result.artifacts or result.metadata or result.warnings:
                parts = {name: part for name in EXTRAS if (part := getattr(result, name))}
                extras, _ = self.packer.pack(parts, "The node's result")
        execution.finished_at = now()
        execution.started_at = execution.started_at or execution.finished_at
        self._log.put(execution)[2:] = data, extras
        entries = self._log.entries
        entries.progressed |= execution.status != "cancelled"
        more = {"willRetry": will_retry} if execution.status == "failed" else {}
        entries.events.append(ending_event(execution, shown, **more))
        monitoring.node_ended(self._run, execution)

    def asked(self, execution: Execution, question: Question) -> None:
        at, token = now(), secrets.token_urlsafe(24)
        expires_at = at + round(question.timeout_seconds * 1000) if question.timeout_seconds else None
        public = {"kind": question.kind, "actions": question.actions, "expiresAt": expires_at and iso(expires_at)}
        private = {
            "prompt": question.prompt,
            "formSchema": question.form_schema,
            "attachments": [*question.attachments],
        }
        body = jsontext.dumps({"nodeId": execution.node_id, "path": execution.path} | public | private)
        if len(body) > self.limits.max_request_bytes // 4:
            raise self.limits.exceeded("max_request_bytes", "Four times the question has more bytes")
        assignees = f" {' '.join(question.assignees)} " if question.assignees else ""
        row = (self._run.id, execution.number, new_id("que"), token, body, assignees, True, None, at, expires_at)
        self._log.add_row(tables.questions, row)
        self._log.put(execution)
        shown, cut = abridge(private, self._event_room * 2 // 3)
        guarded: list[Guarded] = [
            (
                audience(ASKED, question.assignees),
                shown | ({"truncated": True, "href": self._href} if cut else {}),
                None,
            ),
            (audience(ANSWERER, question.assignees), {"resumeToken": token}, None),
        ]
        self._log.entries.events.append(node_event("run.awaiting_input", at, execution, public, guarded))

    def said(self, execution: Execution, text: str, *, to_runner: bool) -> None:
        readers = audience(RUNNER, execution.insides) if to_runner else audience_of(execution)
        public, most = {"channel": "answer", "attempt": execution.attempt}, self._event_room // 6
        for start in range(0, len(text), most):
            guarded = [(readers, {"delta": text[start : start + most]}, None)]
            self._log.entries.events.append(node_event("node.output.delta", now(), execution, public, guarded))

    def noted(self, execution: Execution, event: str, public: dict[str, Json], private: dict[str, Json]) -> None:
        shown, cut = abridge(private, self._event_room // 8)
        self._event(event, execution, public, self._masker.mask(shown) | ({"truncated": True} if cut else {}))

    def audit(self, execution: Execution, action: str, summary: Mapping[str, Json]) -> None:
        monitoring.audited(action, summary)
        run, text = self._run, jsontext.dumps({"path": execution.path, **summary})
        self._log.add_row(tables.audit, audit.row(run.owner_id, action, text, run.workflow_id, run.id))

    def artifact_created(self, execution: Execution, artifact: Artifact) -> None:
        names = jsontext.dumps(artifact.name), jsontext.dumps(artifact.mime_type)
        self._log.add_row(
            tables.artifacts, (artifact.id, artifact.owner_id, *names, artifact.size, artifact.created_at)
        )
        self._log.add_row(tables.run_artifacts, (self._run.id, artifact.id, execution.number))
        self.audit(execution, "artifact.create", {"artifactId": artifact.id, "size": artifact.size})
        guarded = [(RUNNER, artifact.to_json(), None)]
        self._log.entries.events.append(node_event("artifact.created", now(), execution, {}, guarded))

    def _event(self, type: str, execution: Execution, public: dict[str, Json], private: dict[str, Json]) -> None:
        guarded = [(audience_of(execution), private, None)]
        self._log.entries.events.append(node_event(type, now(), execution, public, guarded))

    def _preview(self, name: str, value: Json, packed: str | None = None, size: int = 0) -> dict[str, Any]:
        if packed is not None and size <= self._preview_bytes:
            return {name: self._masker.mask(value, packed)}
        shown = preview(name, value, self._preview_bytes, f"{self._href}/nodes")
        return shown | {name: self._masker.mask(shown[name])}
