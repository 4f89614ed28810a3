"""All that the page shows of one picture. Times are epoch seconds."""

from collections.abc import Sequence
from typing import Any

from phylostream.exports import spread
from phylostream.phylogeny.appraisal import appraise
from phylostream.phylogeny.narration import UNSEEN, shown_parents
from phylostream.store import decision_log, reading, watches
from phylostream.store.database import Connection
from phylostream.store.rows import SightingRow
from phylostream_services.api.briefs import brief, documents, labels
from phylostream_services.monitor.views import standing

MOST_CLAIMS = 200


def story(connection: Connection, group_id: str, actor: str) -> dict[str, Any]:
    group = reading.read_group(connection, group_id, reading.Sightings.ALL)
    seen, tree = group.sightings, {entry.image_id: entry.placement for entry in group.entries}
    appraisal, under, labelled = appraise(tree), shown_parents(tree), labels(connection, group.row.id)
    first = {sighting.image_id: sighting for sighting in reversed(seen)}
    back = spread.return_of(seen)
    return labelled | {
        "id": group.row.id,
        "images": [
            {
                "id": entry.image_id,
                "parent": entry.parent_id,
                "under": "unseen" if under[entry.image_id] == UNSEEN else under[entry.image_id],
                "confidence": entry.confidence,
                "width": entry.width,
                "height": entry.height,
                "first": _without_caption(first.get(entry.image_id)),
                "doctored": appraisal.doctored.get(entry.image_id),
                **standing(entry),
            }
            for entry in group.entries
        ],
        "cleanest": appraisal.cleanest,
        "earliest": brief(seen[0]) if seen else None,
        "back": None if back is None else brief(seen[back]),
        "sighting_count": group.row.sighting_count,
        "source_count": group.row.source_count,
        **_claims(seen, labelled["verdicts"]),
        "charts": {"claim": spread.by_claim(seen), "version": spread.by_version(seen)},
        "decisions": documents(row.decision for row in decision_log.page(connection, group.row.id)),
        "watches": [
            # One with a label was not begun on this page, and may be a colleague's even if nobody has a name.
            {"image_id": watch.image_id, "key": watch.key, "is_mine": watch.actor == actor and not watch.label}
            for watch in watches.of_group(connection, group.row.id)
        ],
    }


def _claims(seen: Sequence[SightingRow], verdicts: list[dict[str, Any]]) -> dict[str, Any]:
    judged = {spread.key_of(each["caption"]): each for each in verdicts if each["caption"] and each["verdict"]}
    claims = spread.claims(seen)
    listed = [
        vars(claim) | {"first": brief(seen[claim.first]), "verdict": judged.get(claim.key)}
        for claim in claims[:MOST_CLAIMS]
    ]
    return {"claims": listed, "claim_count": len(claims)}


def _without_caption(sighting: SightingRow | None) -> dict[str, Any] | None:
    return brief(sighting and sighting._replace(text=None))
