"""Look up many keypoints at once, for a picture that has only a few of them: a part, or a badly worn copy."""

from collections import Counter, defaultdict
from collections.abc import Container

import numpy as np

from phylostream.detection.search.index import Index
from phylostream.detection.search.probing import Candidate
from phylostream.geometry import Array

# A neighbour gets a vote for each span that it is nearer than NEAR. Chance neighbours come nearer as the index grows,
# so that limit follows them down.
NEAR, ALWAYS_NEAR, NEAREST_SHARE = 135.0, 100.0, 0.25
VOTE_SPAN, MAX_VOTE = 22.0, 1.7
MIN_VOTES, MIN_SPOT_VOTES = 1.4, 0.8
VERY_NEAR, MIN_VERY_NEAR = 95.0, 3
CANDIDATES, DEEP_CANDIDATES = 2, 32
DOUBTFUL_CANDIDATES, AMPLE_VOTES = 4, 4.0  # after this many, a candidate needs that many votes


def is_held(index: Index, descriptors: Array) -> bool:
    """Whether several of a few descriptors are very near to those of one image. It costs far less than a sweep."""
    if not len(index) or not len(descriptors):
        return False
    distances, slots = index.sweep(descriptors, deep=False)
    return max(Counter(slots[distances < VERY_NEAR].tolist()).values(), default=0) >= MIN_VERY_NEAR


def sweep(
    index: Index, descriptors: Array, passed_over: Container[str], *, deep: bool = False, least: float = MIN_VOTES
) -> list[Candidate]:
    """The groups that several of these descriptors are near to, best first."""
    if not len(index) or not len(descriptors):
        return []
    distances, slots = index.sweep(descriptors, deep=deep)
    typical = float(np.sort(distances[:, 0])[int(len(distances) * NEAREST_SHARE)])
    votes = np.clip((min(NEAR, max(ALWAYS_NEAR, typical + VOTE_SPAN)) - distances) / VOTE_SPAN, 0, MAX_VOTE)
    votes[np.tril(slots[:, :, None] == slots[:, None], -1).any(axis=2)] = 0  # only an image's nearest code counts
    # A plain corner or a letter is near to much, and says little. A deep sweep expects many users of one picture.
    votes /= np.maximum(np.count_nonzero(votes, axis=1, keepdims=True), 1) ** (0.6 if deep else 1)
    groups: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for slot, vote in zip(slots[votes > 0].tolist(), votes[votes > 0].tolist(), strict=True):
        if (owner := index.owner(slot)) and owner[0] not in passed_over:
            groups[owner[0]][owner[1]] += vote
    totals = sorted(((sum(images.values()), group_id) for group_id, images in groups.items()), reverse=True)
    return [
        Candidate(group_id, sorted(groups[group_id], key=groups[group_id].__getitem__, reverse=True), 0.0)
        for rank, (total, group_id) in enumerate(totals[: DEEP_CANDIDATES if deep else CANDIDATES])
        if total >= (least if rank < DOUBTFUL_CANDIDATES else AMPLE_VOTES)
    ]
