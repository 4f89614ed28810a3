"""`phylostream compare`."""

import json
from typing import Annotated

import typer

from phylostream_services.cli.calling import call, id_of
from phylostream_services.settings import HttpSettings


def compare(
    image: Annotated[str, typer.Argument(help="An image's id, or the file itself.")],
    against: Annotated[str | None, typer.Argument(help="Another version of it; by default, the cleanest.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the service's answer as JSON.")] = False,
    *,
    settings: HttpSettings,
) -> None:
    """Ask a running service how a version differs from another that it holds, and where."""
    query = {"against": id_of(against)} if against else {}
    answer = call(settings, "GET", f"/v1/images/{id_of(image)}/edits", params=query)
    if as_json:
        print(json.dumps(answer))
    elif answer["id"] == answer["against"]:
        print("These are the same file." if against else "This is the cleanest version held.")
    elif not (edits := answer["edits"]):
        print("One of the two stored files cannot be read.")
    else:
        print(f"Beside {against or 'the cleanest version, ' + answer['against']}: {edits['differences']}")
        for box in [*edits.get("altered", []), *edits.get("added", [])]:
            whose = ", in the other version" if box.get("marked") == "parent" else ""
            print(f"  {box['kind']}{whose}: {box['width']} × {box['height']} pixels at {box['x']}, {box['y']}")
