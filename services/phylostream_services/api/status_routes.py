"""Liveness, readiness, the backlog and metrics. Workers serve only these."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from phylostream.curation import rebuilds
from phylostream.store import backlog, images, ledger, outbox
from phylostream_services.api.access import READ
from phylostream_services.api.context import Context, service_of
from phylostream_services.api.models import Backlog, Rebuild

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def liveness(request: Request) -> JSONResponse:
    """503 if a stage has had work for two minutes and done none of it, though nothing that it needs is down."""
    stalled = service_of(request).shared.health.stalled()
    return JSONResponse({"status": "stalled" if stalled else "ok", "stalled": stalled}, 503 if stalled else 200)


@router.get("/readyz")
async def readiness(request: Request) -> JSONResponse:
    """503 while starting, stopping or waiting for a dependency, or while this process's stages have overdue work."""
    health = service_of(request).shared.health
    answer = {"status": "ready" if health.ready else "waiting", "waiting": list(health.outages)}
    return JSONResponse(answer | {"overdue": health.overdue}, 200 if health.ready else 503)


@router.get("/v1/status", dependencies=[READ])
def status(context: Context) -> Backlog:
    with context.store.database.read() as connection:
        return Backlog(
            waiting=backlog.counts(connection),
            oldest_seconds=backlog.ages(connection),
            events_to_relay=max(0, outbox.last_event(connection) - ledger.get(connection, "events")),
            rebuild=Rebuild(**rebuilds.progress(connection)._asdict()),
            unreadable_images=images.count_faulty(connection),
        )


@router.get("/metrics", dependencies=[READ], response_class=Response)
async def prometheus() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
