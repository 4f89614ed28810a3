"""Hide a sighting until it is shown again, as while its account is deactivated. Nothing is deleted."""

from phylostream.redaction import stored_id
from phylostream.store import images, news, outbox, sightings, visibility
from phylostream.store.database import Connection


def set_hidden(connection: Connection, given_id: str, hidden: bool) -> None:
    """It may have yet to arrive. To subscribers, it is removed, and later sighted again."""
    sighting_id = stored_id(given_id)
    if visibility.is_hidden(connection, sighting_id) == hidden or sightings.is_withdrawn(connection, sighting_id):
        return
    sighting = sightings.get(connection, sighting_id)
    image = images.get(connection, sighting.image_id) if sighting else None
    if hidden:
        visibility.hide(connection, sighting_id)
        outbox.scrub_sightings(connection, [sighting_id])
        if sighting and sighting.group_id and image and image.group_id:
            news.announce(connection, image.group_id, news.Withdrawn(image.id, sighting_id))
    else:
        visibility.unhide(connection, sighting_id)
        if image and image.group_id and not news.awaits_sighting(connection, image.group_id, sighting_id):
            news.announce(connection, image.group_id, news.Unhidden(image.id, sighting_id), image.position)
