"""What is hidden for a while, and what is shown only blurred."""

from sqlalchemy import Connection, select

from phylostream.store.database import upsert
from phylostream.store.decision_log import standing
from phylostream.store.sightings import IS_SHOWN
from phylostream.store.tables import IS_GRAPHIC, hidden_sightings, images, sightings


def is_hidden(connection: Connection, sighting_id: str) -> bool:
    return connection.scalar(select(hidden_sightings).where(hidden_sightings.c.sighting_id == sighting_id)) is not None


def hide(connection: Connection, sighting_id: str) -> None:
    """Its row stays, but in no group, so that nothing that counts or lists a group's sightings finds it."""
    upsert(connection, hidden_sightings, [{"sighting_id": sighting_id}])
    connection.execute(sightings.update().where(sightings.c.sighting_id == sighting_id).values(group_id=None))


def unhide(connection: Connection, sighting_id: str) -> None:
    connection.execute(hidden_sightings.delete().where(hidden_sightings.c.sighting_id == sighting_id))


def is_withheld(connection: Connection, image_id: str) -> bool:
    """Whether an image has been seen only where it is now hidden."""
    own = select(sightings.c.number).where(sightings.c.image_id == image_id).limit(1)
    return connection.scalar(own.where(IS_SHOWN)) is None and connection.scalar(own) is not None


def is_graphic(connection: Connection, image_id: str) -> bool:
    """A label on one copy is a label on the picture."""
    own = select(sightings.c.number).where(sightings.c.image_id == image_id, IS_GRAPHIC).limit(1)
    group_id = connection.scalar(select(images.c.group_id).where(images.c.id == image_id))
    return (group_id is not None and is_graphic_group(connection, group_id)) or connection.scalar(own) is not None


def is_graphic_group(connection: Connection, group_id: str) -> bool:
    labelled = select(sightings.c.number).where(sightings.c.group_id == group_id, IS_GRAPHIC)
    return connection.scalar(labelled.limit(1)) is not None or bool(standing(connection, group_id, ["graphic"]))
