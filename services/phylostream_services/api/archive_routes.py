"""Search and browse the archive."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query

from phylostream.dates import parse_date
from phylostream.decisions import Verdict
from phylostream.errors import RejectedError
from phylostream.messages import GroupSummary
from phylostream.plain_text import storable
from phylostream.store import archive, decision_log, groups
from phylostream.store.archive import Traits, Wanted
from phylostream.store.rows import moment
from phylostream_services.api.access import READ
from phylostream_services.api.context import Context
from phylostream_services.api.models import After, FoundSightings, GroupPage, Id, Limit, PathId

LONGEST_QUERY = 8000  # characters, as for a URL
MOST_TERMS = 200
DAY = 86_400

router = APIRouter(prefix="/v1", tags=["groups"], dependencies=[READ])


async def _wanted(
    q: Annotated[str, Query(max_length=LONGEST_QUERY, description="Words of a caption or a source, or a URL")] = "",
    source: Annotated[str, Query(max_length=2000, description="An outlet's name, or three letters or more of it")] = "",
    since: Annotated[str, Query(description="Seen at this date or later")] = "",
    until: Annotated[str, Query(description="Seen before this time; a date alone includes its day")] = "",
) -> Wanted:
    start, end = (parse_date(date).timestamp() if date.strip() else None for date in (since, until))
    if end is not None and end % DAY == 0 and not re.search(r":|\d{9}", until):
        end += DAY
    wanted = Wanted(storable(q).strip() or None, storable(source).strip() or None, start, end)
    if len(wanted.terms) > MOST_TERMS:
        raise RejectedError("bad_request", f"a search is limited to {MOST_TERMS} words")
    return wanted


Sought = Annotated[Wanted, Depends(_wanted)]


@router.get("/groups")
def list_groups(
    context: Context,
    wanted: Sought,
    verdict: Annotated[Verdict | Literal["any", "none"] | None, Query(description="On any part of it")] = None,
    doctored: Annotated[bool | None, Query(description="Some version looks doctored")] = None,
    resurfaced: Annotated[bool | None, Query(description="Seen again after 30 days of silence")] = None,
    sort: Annotated[archive.Sort, Query(description="Most sightings, oldest or latest first")] = "founded",
    after: Annotated[str, Query(max_length=100, description="The `next` of the page before")] = "",
    limit: Limit = 100,
) -> GroupPage:
    """The groups in which one sighting meets all of `q`, `source`, `since` and `until`; by default, every group."""
    with context.store.database.read() as connection:
        traits = Traits(verdict, doctored, resurfaced)
        first = archive.find_groups(connection, wanted, traits, sort, _cursor(after, sort), limit + 1)
        rows = list(first)
        verdicts = decision_log.verdicts_by_group(connection, [row.id for row in rows])
    summaries = [
        GroupSummary(
            **row._asdict()
            | {name: moment(getattr(row, name)) for name in ("first_seen_at", "last_seen_at", "returned_at")},
            roots=[row.root_id],
            sighting=seen.found if (seen := first[row]) else None,
            verdicts=verdicts[row.id],
        )
        for row in rows[:limit]
    ]
    if len(rows) <= limit:
        return GroupPage(groups=summaries, next=None)
    cursor = archive.cursor_of(rows[limit - 1], sort)
    return GroupPage(groups=summaries, next=int(cursor[0]) if sort == "founded" else "~".join(map(repr, cursor)))


@router.get("/groups/{group_id}/sightings")
def find_sightings(
    group_id: PathId,
    context: Context,
    wanted: Sought,
    image: Annotated[Id | None, Query(description="Only this version's")] = None,
    after: After = 0,
    limit: Limit = 100,
) -> FoundSightings:
    """A group's sightings from the earliest on, each with its version."""
    with context.store.database.read() as connection:
        group = groups.published(connection, group_id)
        rows = archive.find_sightings(connection, group.id, wanted, image, after, limit)
        total = archive.count_sightings(connection, group.id, wanted, image)
    reached = after + len(rows)
    return FoundSightings(sightings=[row.found for row in rows], total=total, next=reached if reached < total else None)


def _cursor(after: str, sort: archive.Sort) -> archive.Cursor | None:
    if after in ("", "0"):
        return None
    parts = after.split("~")
    if len(parts) != archive.cursor_length(sort) or not all(
        re.fullmatch(r"-?\d{1,18}(\.\d+)?", part) for part in parts
    ):
        raise RejectedError("bad_request", "after must be the `next` of the page before, in the same order")
    return tuple(float(part) if "." in part else int(part) for part in parts)
