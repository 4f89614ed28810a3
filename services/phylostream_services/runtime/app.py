"""The routes of a monitor or of a worker."""

from importlib.metadata import version

from fastapi import Depends, FastAPI

from phylostream_services.api import (
    alert_routes,
    archive_routes,
    correction_routes,
    decision_routes,
    edit_routes,
    event_routes,
    export_routes,
    group_routes,
    image_routes,
    refusals,
    source_routes,
    status_routes,
    watch_routes,
)
from phylostream_services.api.access import Guards, refuse_other_sites
from phylostream_services.api.parameters import refuse_unknown_parameters
from phylostream_services.monitor import routes, site


def create_app(*, monitor: bool = True) -> FastAPI:
    """Before it serves, `app.state.service` must be set to a `Service`."""
    app = FastAPI(
        title="Phylostream",
        version=version("phylostream"),
        dependencies=[Depends(refuse_other_sites), Depends(refuse_unknown_parameters)],
        responses={"4XX": {"model": refusals.Refusal, "description": "Refused"}},
        openapi_url=None,  # it is in schemas/, and the pages that show it load scripts from other hosts
    )
    app.add_middleware(Guards)
    refusals.add_handlers(app)
    app.include_router(status_routes.router)
    if monitor:
        app.include_router(image_routes.router)
        app.include_router(group_routes.router)
        app.include_router(archive_routes.router)
        app.include_router(decision_routes.router)
        app.include_router(edit_routes.router)
        app.include_router(event_routes.router)
        app.include_router(correction_routes.router)
        for part in (site, routes, watch_routes, export_routes, source_routes, alert_routes):
            app.include_router(part.router)
    return app
