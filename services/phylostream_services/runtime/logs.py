"""One JSON object a line on standard error, from our code and from libraries alike, with secrets taken out."""

import logging
import os
import sys
import threading
from urllib.parse import unquote, urlsplit

import structlog
from pydantic_core import to_jsonable_python
from structlog.typing import EventDict, Processor

from phylostream.errors import PhylostreamError
from phylostream.redaction import redact
from phylostream_services.settings import Settings, listed

LEVELS = ("debug", "info", "warning", "error")
# Other libraries log only their errors, since some print whole URLs. We report these ones' failures ourselves.
SILENCED = ("aiokafka", "psycopg")


def configure(settings: Settings) -> None:
    if settings.log_level.lower() not in LEVELS:
        raise PhylostreamError(f"the log level must be one of {', '.join(LEVELS)}")
    secrets = _secrets(settings)

    def hide(_logger: object, _method: str, event: EventDict) -> EventDict:
        for name, value in event.items():
            if isinstance(value, str):
                for secret in secrets:
                    value = value.replace(secret, "redacted")
                event[name] = redact(value)
        return event

    steps: list[Processor] = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", key="time"),
        structlog.processors.format_exc_info,
        hide,
        structlog.processors.JSONRenderer(default=to_jsonable_python),
    ]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processors=steps))
    logging.basicConfig(handlers=[handler], level="ERROR", force=True)
    ours = logging.getLogger("phylostream")
    ours.setLevel(settings.log_level.upper())
    logging.captureWarnings(True)
    threading.excepthook = _log_thread_failure
    for name in SILENCED:
        logging.getLogger(name).setLevel("CRITICAL")
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda: ours,
    )


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    if isinstance(failure.exc_value, Exception):  # being cancelled is none
        structlog.get_logger().error("a thread failed", exc_info=failure.exc_value)


def _secrets(settings: Settings) -> list[str]:
    password = urlsplit((settings.database or "").replace("[", "").replace("]", "")).password or ""
    tokens = listed(settings.read_token) + listed(settings.publish_token) + listed(settings.correct_token)
    amazon = [os.environ.get(name) for name in ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")]
    found = [password, unquote(password), settings.kafka_password, *tokens, *amazon]
    return sorted(filter(None, found), key=len, reverse=True)
