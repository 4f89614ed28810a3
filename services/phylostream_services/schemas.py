"""Generate `schemas/` from the code: python -m phylostream_services.schemas schemas"""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from phylostream.alert_messages import Alert
from phylostream.messages import Analysis, DeadLetter, Event, Hiding, Message, Sighting, Withdrawal
from phylostream.sighting_fields import FIELDS
from phylostream.source_health import HealthReport
from phylostream_services.runtime.app import create_app

MODELS: dict[str, type[Message]] = {
    "alert": Alert,
    "analysis": Analysis,
    "dead-letter": DeadLetter,
    "event": Event,
    "health-report": HealthReport,
    "hiding": Hiding,
    "sighting": Sighting,
    "withdrawal": Withdrawal,
}


def documents() -> dict[str, dict[str, Any]]:
    """Each file's name and content."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {f"{name}.schema.json": dialect | model.model_json_schema() for name, model in MODELS.items()}
    return schemas | {"openapi.json": _openapi(), "asyncapi.json": _asyncapi()}


def _openapi() -> dict[str, Any]:
    document = create_app().openapi()
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document | {"security": [{"token": []}, {}]}


def _asyncapi() -> dict[str, Any]:
    def message(name: str) -> dict[str, Any]:
        return {"contentType": "application/json", "payload": {"$ref": f"./{name}.schema.json"}}

    file = {
        "contentType": "application/octet-stream",
        "headers": {"type": "object", "properties": {name: {"type": "string"} for name in FIELDS}},
        "payload": {"type": "string", "format": "binary"},
    }
    channels = {
        "images": ("receive", {"file": file, "url": message("sighting"), "health": message("health-report")}),
        "removals": ("receive", {"withdrawal": message("withdrawal"), "hiding": message("hiding")}),
        "provenance": ("send", {"event": message("event")}),
        "dead-letters": ("send", {"dead-letter": message("dead-letter")}),
    }
    prefix = {"prefix": {"default": "phylostream"}}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Phylostream", "version": version("phylostream")},
        "channels": {
            name: {"address": f"{{prefix}}.{name}", "parameters": prefix, "messages": messages}
            for name, (_, messages) in channels.items()
        },
        "operations": {
            name: {"action": action, "channel": {"$ref": f"#/channels/{name}"}}
            for name, (action, _) in channels.items()
        },
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for file_name, content in documents().items():
        (folder / file_name).write_text(json.dumps(content, indent=2) + "\n")
