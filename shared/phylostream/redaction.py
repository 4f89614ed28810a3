"""Keep the passwords, tokens and signatures in publishers' URLs out of what is stored and shown."""

import hashlib
import re
from urllib.parse import unquote

from phylostream.messages import Sighting

_USER = re.compile(r"(?<=://)[^/?#\s]*@")
_SECRET = re.compile(
    r"(?i)([?&](?:[\w-]*(?:signature|token|credential|secret|password|api[_-]?key)|sig|(key))=)([^&#\s]+)"
)
# A bare `key` is an API key for some hosts. For others it names the file: by a path, a file name or a short number.
_NAMES_A_FILE = re.compile(r".+\.[A-Za-z][A-Za-z0-9]{1,3}|[a-z0-9_. -]*/[a-z0-9_./ -]+|\d{1,12}")
_DIGEST = re.compile(r"#sha256:([0-9a-f]{64})\Z")
_LONGEST_HIDDEN = 400  # characters, so that an id with its digest is within the limit of any id


def redact(text: str) -> str:
    """Take the secrets out of the URLs in a text."""

    def hide(found: re.Match[str]) -> str:
        name, is_bare_key, value = found.groups()
        return found[0] if is_bare_key and _NAMES_A_FILE.fullmatch(unquote(value)) else f"{name}redacted"

    return _SECRET.sub(hide, _USER.sub("", text))


def redacted(sighting: Sighting) -> Sighting:
    """The sighting as it may be shown to readers."""
    urls = {name: redact(url) for name in ("source", "page_url", "image_url") if (url := getattr(sighting, name))}
    return sighting.model_copy(update=urls)


def stored_id(sighting_id: str) -> str:
    """A sighting's id as it is stored and shown. One with a secret keeps its digest instead, to stay unique."""
    if _DIGEST.search(sighting_id) or (hidden := redact(sighting_id)) == sighting_id:
        return sighting_id
    return f"{hidden[:_LONGEST_HIDDEN]}#sha256:{id_digest(sighting_id)}"


def id_digest(sighting_id: str) -> str:
    """The same for an id as its publisher gave it and as it is stored."""
    kept = _DIGEST.search(sighting_id)
    return kept[1] if kept else hashlib.sha256(sighting_id.encode()).hexdigest()
