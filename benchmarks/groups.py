"""Take generated copies through the real detector and into trees, as `analyze` does with files."""

from collections.abc import Sequence

from phylostream.detection.grouping import Grouping
from phylostream.features.extraction import extract
from phylostream.geometry import Member
from phylostream.phylogeny.lineage import DecodedImages, Lineage
from phylostream.synthetic.families import Copy

Parents = dict[str, str | None]


def detected(copies: Sequence[Copy]) -> list[list[Member]]:
    grouping = Grouping()
    for copy in copies:
        grouping.add(copy.id, extract(copy.data))
    return list(grouping.groups.values())


def empty_lineage(copies: Sequence[Copy]) -> Lineage:
    return Lineage(DecodedImages({copy.id: copy.data for copy in copies}.__getitem__))


def learned_tree(copies: Sequence[Copy], trees: int = 1) -> Parents:
    """Copies that the detector leaves in groups of their own count as further roots."""
    parents: Parents = {}
    groups = detected(copies)
    for members in groups:
        lineage = empty_lineage(copies)
        for member in members:
            lineage.add(member)
        parents |= {key: placed.parent for key, placed in lineage.forest(max(1, trees + 1 - len(groups))).items()}
    return parents
