"""Refuse a query parameter that its route does not know: a mistyped filter must not quietly match everything."""

from collections.abc import Iterator

from fastapi import Request
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from phylostream.errors import RejectedError

_known: dict[str, set[str]] = {}  # by route


async def refuse_unknown_parameters(request: Request) -> None:
    route: APIRoute = request.scope["route"]
    if not (request.scope["query_string"] and route.path.startswith("/v1/")):
        return
    if route.unique_id not in _known:
        by_hand = {parameter["name"] for parameter in (route.openapi_extra or {}).get("parameters", [])}
        _known[route.unique_id] = {*_declared(route.dependant), *by_hand}
    known = _known[route.unique_id]
    for name in request.query_params:
        if name not in known and not (route.openapi_extra and name.lower().replace("-", "_") in known):
            choices = f"it takes {', '.join(sorted(known))}" if known else "it takes none"
            raise RejectedError("bad_request", f"there is no parameter {name[:40]!r} here; {choices}")


def _declared(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for each in dependant.dependencies:
        yield from _declared(each)
