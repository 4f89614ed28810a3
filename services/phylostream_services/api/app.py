"""The routes of a monitor or of a worker."""

from importlib.metadata import version

from fastapi import Depends, FastAPI

from phylostream_services.api import corrections, errors, events, groups, images, operations
from phylostream_services.api.access import Guards, refuse_other_sites
from phylostream_services.monitor import exports, routes, site, watches


def create_app(*, monitor: bool = True) -> FastAPI:
    """Before it serves, `app.state.service` must be set to a `Service`."""
    app = FastAPI(
        title="Phylostream",
        version=version("phylostream"),
        dependencies=[Depends(refuse_other_sites)],
        responses={"4XX": {"model": errors.Refusal, "description": "Refused"}},
        openapi_url=None,  # it is in schemas/, and the pages that show it load scripts from other hosts
    )
    app.add_middleware(Guards)
    errors.add_handlers(app)
    app.include_router(operations.router)
    if monitor:
        app.include_router(images.router)
        app.include_router(groups.router)
        app.include_router(events.router)
        app.include_router(corrections.router)
        for part in (site, routes, watches, exports):
            app.include_router(part.router)
    return app
