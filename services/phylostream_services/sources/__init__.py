"""Where sightings come from: feeds, Bluesky, a folder and an archive's manifest.

A source derives each sighting's id from what it saw, publishes, and only then notes its progress. After a crash it
repeats a little, and the service ignores the repeats: no gaps, and nothing doubled.
"""

import hashlib


def sighting_id(kind: str, *parts: object) -> str:
    """The same id whenever the same thing is seen."""
    digest = hashlib.sha256("\n".join(map(str, parts)).encode(errors="backslashreplace")).hexdigest()
    return f"{kind}-{digest[:32]}"
