"""A host page for an embedded workflow. Its server keeps the API token, and hands the browser one-time tickets.

DEERTRAIL_TOKEN=... python examples/embed/host.py WORKFLOW_ID
"""

import argparse
import os
from pathlib import Path

import httpx
import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import FileResponse, PlainTextResponse


def host_app(studio: str, token: str, workflow_id: str, origin: str, actions: list[str]) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.get("/")
    def page() -> FileResponse:
        return FileResponse(Path(__file__).with_name("index.html"))

    @app.get("/studio-address")
    def studio_address() -> PlainTextResponse:
        return PlainTextResponse(studio)

    @app.post("/ticket")
    def ticket() -> Response:
        # A real application checks its own login here, and asks with the token of that user.
        reply = httpx.post(
            f"{studio}/api/workflow-embed/tickets",
            headers={"Authorization": f"Bearer {token}"},
            json={"workflowId": workflow_id, "origin": origin, "actions": actions},
        )
        return Response(reply.content, reply.status_code, media_type="application/json")

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves a page that embeds one workflow.")
    parser.add_argument("workflow_id")
    parser.add_argument("--studio", default="http://127.0.0.1:8420")
    parser.add_argument("--port", type=int, default=8500)
    parser.add_argument("--actions", default="view,run", help="from view, edit, publish, run, view_sensitive_output")
    options = parser.parse_args()
    token = os.environ.get("DEERTRAIL_TOKEN") or parser.error("Set DEERTRAIL_TOKEN to an API token.")
    origin = f"http://127.0.0.1:{options.port}"
    app = host_app(options.studio.rstrip("/"), token, options.workflow_id, origin, options.actions.split(","))
    uvicorn.run(app, host="127.0.0.1", port=options.port)


if __name__ == "__main__":
    main()
