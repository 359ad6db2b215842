from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import Body, Request, Response

from deertrail.api.routes.auth import NO_STORE
from deertrail.api.routing import WORKFLOWS, Call, OpenRoute, Paging, new_router
from deertrail.services import firing, triggers
from deertrail.services.replies import Listing
from deertrail.services.trigger_models import Delivered, NewTrigger, TriggerChanges, TriggerReply, TriggerWithSecret

_DELIVERY_HEADERS = ("x-delivery-id", "idempotency-key", "webhook-id")
_DUPLICATE: dict[int | str, dict[str, Any]] = {200: {"model": Delivered, "description": "The delivery came before."}}


class WebhookRoute(OpenRoute):
    """The secret is checked before the body is read."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def check_secret(request: Request) -> Response:
            scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
            secret = request.headers.get("x-webhook-secret") or (bearer if scheme.lower() == "bearer" else "")
            deps, id = request.app.state.deps, request.path_params["trigger_id"]
            request.state.webhook = await firing.webhook_for(deps, id, secret.strip())
            return await handle(request)

        return check_secret


router = new_router(f"{WORKFLOWS}/{{workflow_id}}/triggers", "triggers")
open_router = new_router(triggers.HOOKS, "triggers", WebhookRoute)


@router.post("", status_code=201, dependencies=NO_STORE)
async def create_trigger(call: Call, workflow_id: str, body: NewTrigger) -> TriggerWithSecret:
    return await triggers.create(call.deps, call.actor, workflow_id, body)


@router.get("")
async def list_triggers(call: Call, workflow_id: str, page: Paging) -> Listing[TriggerReply]:
    """Those that run as the caller. The workflow's owner and admins see them all."""
    return await triggers.list_all(call.deps, call.actor, workflow_id, page)


@router.get("/{trigger_id}")
async def get_trigger(call: Call, workflow_id: str, trigger_id: str) -> TriggerReply:
    return await triggers.get(call.deps, call.actor, workflow_id, trigger_id)


@router.patch("/{trigger_id}")
async def update_trigger(call: Call, workflow_id: str, trigger_id: str, body: TriggerChanges) -> TriggerReply:
    """For the trigger's user and admins. The workflow's owner may send `{"enabled": false}`."""
    return await triggers.update(call.deps, call.actor, workflow_id, trigger_id, body)


@router.post("/{trigger_id}/secret", dependencies=NO_STORE)
async def replace_trigger_secret(call: Call, workflow_id: str, trigger_id: str) -> TriggerWithSecret:
    """The old secret stops working at once."""
    return await triggers.replace_secret(call.deps, call.actor, workflow_id, trigger_id)


@router.delete("/{trigger_id}", status_code=204)
async def delete_trigger(call: Call, workflow_id: str, trigger_id: str) -> None:
    await triggers.delete(call.deps, call.actor, workflow_id, trigger_id)


@open_router.post("/{trigger_id}", status_code=201, responses=_DUPLICATE)
async def deliver_webhook(
    call: Call, response: Response, trigger_id: str, body: Annotated[dict[str, Any] | None, Body()] = None
) -> Delivered:
    """Starts a run, with the body as its inputs.

    Send the webhook's secret as a bearer token or in `X-Webhook-Secret`. Deliveries with the same `X-Delivery-Id`
    (or `Idempotency-Key`, or `Webhook-Id`) start one run.
    """
    delivery_id = next(filter(None, map(call.headers.get, _DELIVERY_HEADERS)), None)
    delivered = await firing.deliver(call.deps, call.state.webhook, body or {}, delivery_id)
    response.status_code = 200 if delivered.duplicate else 201
    return delivered
