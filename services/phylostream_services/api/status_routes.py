"""Liveness, readiness and metrics. Workers serve only these."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from phylostream.store import outbox, reading
from phylostream.store.tables import events
from phylostream_services.api.access import READ
from phylostream_services.api.context import Context, service_of
from phylostream_services.api.models import Backlog

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def liveness(request: Request) -> JSONResponse:
    """503 if a stage has had work for two minutes and done none of it, though nothing that it needs is down."""
    stalled = service_of(request).shared.health.stalled()
    return JSONResponse({"status": "stalled" if stalled else "ok", "stalled": stalled}, 503 if stalled else 200)


@router.get("/readyz")
async def readiness(request: Request) -> JSONResponse:
    """503 while starting, stopping or waiting for a dependency. The log says which, and why."""
    health = service_of(request).shared.health
    answer = {"status": "ready" if health.ready else "waiting", "waiting": list(health.outages)}
    return JSONResponse(answer, 200 if health.ready else 503)


@router.get("/v1/status", dependencies=[READ])
def status(context: Context) -> Backlog:
    with context.store.database.read() as connection:
        unsent = outbox.last_event(connection) - outbox.mark(connection, events.name)
        return Backlog(waiting=reading.backlog(connection), events_to_relay=max(unsent, 0))


@router.get("/metrics", dependencies=[READ], response_class=Response)
async def prometheus() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
