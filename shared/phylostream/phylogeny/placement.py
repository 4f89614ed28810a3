"""An image's entry in its group's tree."""

from dataclasses import dataclass

from phylostream.phylogeny.describe.edits import Edits

MOST_CONFIDENT = 0.999  # of an inference
ASSERTED = 1.0  # the confidence of a pin


@dataclass(frozen=True)
class Placement:
    """`confidence` is the probability that `parent` is the nearest ancestor held.

    For a root it is the probability that the root is the ancestor of all the rest, or None if there are none.
    `no_ancestor_held` is the probability that the image descends from none of those held, or None if it was
    compared with none.
    """

    parent: str | None
    confidence: float | None
    edits: Edits | None
    no_ancestor_held: float | None = None


ALONE = Placement(None, None, None)


def rounded(chance: float) -> float:
    return min(round(float(chance), 3), MOST_CONFIDENT)
