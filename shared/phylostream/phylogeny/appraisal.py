"""Which of a group's versions is the cleanest, and which are doctored. It is read from the tree, with no pixels."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from phylostream.geometry import Affine
from phylostream.phylogeny.describe import boxes
from phylostream.phylogeny.describe.edits import Edits, Patch
from phylostream.phylogeny.narration import Entry, is_sure

DOCTORING = ("content", "hidden", "picture")  # the kinds of mark that change what a picture shows
MOST_MARKS = 12  # followed down each line of descent
MOST_WITNESSES = 30  # cousins that are asked about a suspected mark
SAME_PLACE = 0.3  # the share of a mark that must be in a box, for the box to be about it
# What each fault counts against a version. Losing about two thirds of the scene counts 1.
DOCTORED, WRITTEN_ON, FRAMED, RESTYLED, GENERATION = 8, 1.0, 0.3, 0.4, 0.02
SMALLER = 0.3  # for each factor of e in size


@dataclass(frozen=True)
class Appraisal:
    cleanest: str  # the version with the fewest marks and the most of the scene; it need not be the original
    doctored: dict[str, list[Patch]]  # the versions with something put in, taken out or hidden, and where


def appraise(tree: Mapping[str, Entry]) -> Appraisal:
    """Appraise a group's tree, or forest, which must hold at least one image."""
    children = defaultdict(list)
    for image_id, entry in tree.items():
        children[entry.parent if entry.parent in tree else None].append(image_id)
    marks: dict[str, list[Patch]] = {}
    wear: dict[str, float] = {}
    line = list(children[None])
    for image_id in line:
        entry = tree[image_id]
        inherited = _marks_after(marks[entry.parent], entry) if entry.parent in marks else []
        revealed = _marks_revealed([tree[child] for child in children[image_id]])
        marks[image_id] = _distinct(inherited + revealed)
        wear[image_id] = wear[entry.parent] + _wear(entry) if entry.parent in wear else 0
        line += children[image_id]

    doctored = {image_id: [mark for mark in marks[image_id] if mark.get("kind") in DOCTORING] for image_id in tree}

    def faults(image_id: str) -> float:
        return wear[image_id] + DOCTORED * bool(doctored[image_id]) + WRITTEN_ON * len(marks[image_id])

    return Appraisal(min(line, key=faults), {image_id: found for image_id, found in doctored.items() if found})


def _to_child(edits: Edits) -> Affine:
    return np.array([*edits.get("transform", [1, 0, 0, 0, 1, 0]), 0, 0, 1]).reshape(3, 3)


def _marks_after(parents_marks: list[Patch], entry: Entry) -> list[Patch]:
    """A child's marks: those that it clearly gained, and its parent's wherever it shows the same as its parent."""
    edits = entry.edits
    if not edits or edits.get("unaligned"):
        return []
    gained = [patch for patch in edits.get("altered", []) if "kind" in patch and _is_the_childs(patch, entry)]
    shown = [landed for mark in parents_marks if (landed := _landed(mark, edits))]
    return gained + [mark for mark in shown if not _is_altered(mark, edits) or is_sure(entry)]


def _is_the_childs(patch: Patch, entry: Entry) -> bool:
    """On a doubtful edge, a difference is laid at nobody's door unless it shows whose it is."""
    return patch.get("marked") == "child" or (is_sure(entry) and "marked" not in patch)


def _marks_revealed(children: list[Entry]) -> list[Patch]:
    """A parent's marks, if at least half of its supposed children that show the place lack them."""
    cousins = [child.edits for child in children if child.edits and not is_sure(child)]
    cousins = [edits for edits in cousins if not edits.get("unaligned")][:MOST_WITNESSES]
    suspected = [
        boxes.patch(boxes.moved(patch, np.linalg.inv(_to_child(edits))), patch["kind"])
        for edits in cousins
        for patch in edits.get("altered", [])
        if patch.get("marked") == "parent"
    ]

    def is_confirmed(mark: Patch) -> bool:
        seen = [(landed, edits) for edits in cousins if (landed := _landed(mark, edits))]
        return 2 * sum(_is_altered(landed, edits) for landed, edits in seen) >= len(seen)

    return list(filter(is_confirmed, _distinct(suspected)))


def _landed(mark: Patch, edits: Edits) -> Patch | None:
    """Where a parent's mark lies in its child, unless it was cropped away."""
    kept = boxes.common(mark, edits.get("crop", mark))
    is_shown = boxes.area(kept) > SAME_PLACE * boxes.area(mark)
    return boxes.patch(boxes.moved(kept, _to_child(edits)), mark["kind"]) if is_shown else None


def _is_altered(box: Patch, edits: Edits) -> bool:
    overlaps = (boxes.area(boxes.common(box, patch)) for patch in edits.get("altered", []))
    return any(overlap > SAME_PLACE * boxes.area(box) for overlap in overlaps)


def _distinct(marks: list[Patch]) -> list[Patch]:
    kept: list[Patch] = []
    for mark in marks:
        alike = [other for other in kept if other["kind"] == mark["kind"]]
        if len(kept) < MOST_MARKS and all(
            boxes.area(boxes.common(mark, other)) <= SAME_PLACE * boxes.area(mark) for other in alike
        ):
            kept.append(boxes.patch(mark, mark["kind"]))
    return kept


def _wear(entry: Entry) -> float:
    """How much worse a child is than its parent, marks apart. Only a cousin can be better."""
    edits = entry.edits
    if not edits or edits.get("unaligned"):
        return DOCTORED / 2  # nothing vouches for it
    wear = (
        -math.log(max(edits.get("scene", 1), 0.01))
        - SMALLER * math.log(min(max(edits.get("scale", 1), 0.01), 1))
        + FRAMED * any(patch.get("kind") != "content" for patch in edits.get("added", []))
        + RESTYLED * any(key in edits for key in ("filtered", "negative", "mirror", "colour"))
    )
    return GENERATION + (max(wear, 0) if is_sure(entry) else wear)
