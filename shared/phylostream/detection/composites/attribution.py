"""Turn shared parts into links: settle who took from whom, and find every copy that has the part."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from phylostream.detection.assignment import QUERY, Donation
from phylostream.detection.clips import relate_clips
from phylostream.detection.composites.shared_parts import SharedPart
from phylostream.detection.holdings import Holdings
from phylostream.detection.verification.tiles import compare_tiles
from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import bounds, box_area, box_corners, intersection, project
from phylostream.geometry import Affine, Array, Member, corners, transform

MIN_CONFIDENCE, SURE, MAX_CONFIDENCE = 0.65, 0.9, 0.99
HOST_EVIDENCE = 6.0  # in log-odds, when another copy of one image shows something else where the part is
WITNESSES = 4  # copies that are asked about that
MAX_COPIES, MAX_CLIP_COPIES = 2000, 16  # the latest of a composite's, that are checked for a part found late
MAX_INHERITED = 12  # donors of a group's other images, that an arrival is checked against
PART_AREA = 12_000  # pixels of the canvas
SHOWN, ABSENT, ALIKE = 0.25, 0.1, 0.65  # shares of a box's tiles, and the correlation at which one counts
PLAIN_TEXTURE = 4.0  # grey levels; a clear sky passes for paper, but has nothing written on it
MIN_IN_FRAME, MIN_WITHIN = 0.3, 0.7  # of a box


@dataclass(frozen=True, eq=False)
class Placed:
    """An image, held or arriving, in its group."""

    image_id: str
    group_id: str | None  # None while an arrival is all that there is of its group
    view: View
    to_frame: Affine


class Donors:
    """Gathers the links that one arrival brings."""

    def __init__(self, holdings: Holdings, arrival: Placed) -> None:
        self.retracted: list[Donation] = []
        self._found: dict[tuple[str, str], Donation] = {}
        self._holdings, self._catalog, self._arrival = holdings, holdings.catalog, arrival

    @property
    def found(self) -> list[Donation]:
        return list(self._found.values())

    def inherit(self, image_ids: list[str]) -> None:
        """Link the arrival to those donors of these images of its group whose part it shows too."""
        taken = {
            self._catalog.group_of(donation.donor_id): donation
            for image_id in reversed(image_ids)
            for donation in self._catalog.donations(image_id)
            if donation.image_id == image_id
        }
        for group_id, donation in list(taken.items())[-MAX_INHERITED:]:
            if group_id != self._arrival.group_id and (composite := self.place(donation.image_id)):
                self._pass_on(donation, composite, self._arrival)

    def add(self, first: Placed, second: Placed, part: SharedPart) -> None:
        """Weigh a part that the first image shares with the second."""
        if first.group_id == second.group_id:
            return
        there, back = _donation(first, second, part), _donation(second, first, part.reversed())
        hosted = [self._has_host(first, there), self._has_host(second, back)]
        if all(hosted) and abs(part.leaning) < HOST_EVIDENCE / 2:
            return  # both took it from elsewhere
        leaning = part.leaning + HOST_EVIDENCE * (hosted[0] - hosted[1]) * (not part.is_certain)
        composite, donor, donation = (first, second, there) if leaning > 0 else (second, first, back)
        donation = replace(donation, confidence=min(MAX_CONFIDENCE, 1 / (1 + math.exp(-abs(leaning)))))
        if donation.confidence < MIN_CONFIDENCE or self._is_known(donation, donor) or self._is_refuted(donation):
            return
        self._keep(donation)
        for copy in self._copies(composite, MAX_CLIP_COPIES if composite.view.features.moments else MAX_COPIES):
            self._pass_on(donation, composite, copy)

    def place(self, image_id: str) -> Placed | None:
        if image_id == QUERY:
            return self._arrival
        member, group_id = self._catalog.member(image_id), self._catalog.group_of(image_id)
        return self._placed(member, group_id) if member and group_id else None

    def _placed(self, member: Member, group_id: str) -> Placed | None:
        view = self._holdings.view(member.image_id)
        return Placed(member.image_id, group_id, view, member.to_frame) if view else None

    def _copies(self, image: Placed, most: int) -> Iterator[Placed]:
        """The other images of its group: the arrival, the founder, and then the latest first."""
        if image.group_id is None:
            return
        if image is not self._arrival and image.group_id == self._arrival.group_id:
            yield self._arrival
        members = [member for member in self._catalog.members(image.group_id) if member.image_id != image.image_id]
        yield from filter(None, (self._placed(each, image.group_id) for each in (members[:1] + members[:0:-1])[:most]))

    def _has_host(self, image: Placed, donation: Donation) -> bool:
        """Whether another copy has a photograph of something else where this image has the part."""
        if image.view.features.moments:
            return False
        for copy in self._copies(image, WITNESSES):
            to_copy = np.linalg.inv(copy.to_frame) @ image.to_frame
            box = _moved(donation.box, to_copy)
            if _share_within(box, _frame(copy)) > MIN_WITHIN:
                likeness = _likeness(copy.view, image.view, box, np.linalg.inv(to_copy), photos_only=True)
                if likeness is not None and likeness < 1 - SHOWN - ABSENT and self._lacks(copy, donation, to_copy):
                    return True
        return False

    def _lacks(self, copy: Placed, donation: Donation, to_copy: Affine) -> bool:
        donor = self.place(donation.donor_id)
        to_donor = donation.to_donor @ np.linalg.inv(to_copy)
        return bool(donor and (_likeness(copy.view, donor.view, _moved(donation.box, to_copy), to_donor) or 0) < ABSENT)

    def _pass_on(self, donation: Donation, composite: Placed, copy: Placed) -> None:
        """Link a copy of the composite too, if it shows the donor's pixels."""
        if (donor := self.place(donation.donor_id)) is None:
            return
        if copy.view.features.moments or donor.view.features.moments:
            part = relate_clips(copy.view, donor.view)
            passed = _donation(copy, donor, part) if isinstance(part, SharedPart) else None
        else:
            passed = _carried_over(donation, composite, copy, donor)
        if passed and not self._is_known(passed := replace(passed, confidence=donation.confidence), donor):
            self._keep(passed)

    def _taken(self, image_id: str) -> list[Donation]:
        held = self._catalog.donations(image_id) if image_id != QUERY else []
        return [donation for donation in [*held, *self.found] if donation.image_id == image_id]

    def _is_known(self, donation: Donation, donor: Placed) -> bool:
        """Whether the image is linked to the donor's group already. A surer link takes the place of a doubtful one."""
        for known in self._taken(donation.image_id):
            group_id = self._arrival.group_id if known.donor_id == QUERY else self._catalog.group_of(known.donor_id)
            if group_id == donor.group_id:
                if known.confidence >= min(SURE, donation.confidence):
                    return True
                self._retract(known)
        return False

    def _is_refuted(self, donation: Donation) -> bool:
        return any(_refutes(taken, donation) for taken in self._taken(donation.donor_id))

    def _keep(self, donation: Donation) -> None:
        held = self._catalog.donations(donation.image_id) if donation.image_id != QUERY else []
        for given in [*held, *self.found]:
            if given.donor_id == donation.image_id and _refutes(donation, given):
                self._retract(given)
        self._found[donation.image_id, donation.donor_id] = donation

    def _retract(self, donation: Donation) -> None:
        if self._found.get(key := (donation.image_id, donation.donor_id)) is donation:
            del self._found[key]
        else:
            self.retracted.append(donation)


def _refutes(taken: Donation, given: Donation) -> bool:
    """An image is not the source of a part that it took itself."""
    is_surer = taken.confidence >= min(SURE, given.confidence)
    return is_surer and taken.seconds is None and _share_within(given.donor_box, taken.box) > MIN_WITHIN


def _donation(composite: Placed, donor: Placed, part: SharedPart) -> Donation:
    """With no confidence yet."""
    ours, theirs, overlap = composite.view.to_full_size, donor.view.to_full_size, part.overlap
    box = intersection(part.box, composite.view.frame)
    donor_box = intersection(bounds(project(overlap.warp, box_corners(box))), part.other_box)
    donor_box = intersection(donor_box, donor.view.frame)
    to_donor = theirs @ overlap.affine @ np.linalg.inv(ours)
    boxes = transform(ours, box), transform(theirs, donor_box)
    return Donation(composite.image_id, donor.image_id, 0.0, *boxes, to_donor, part.seconds)


def _carried_over(donation: Donation, composite: Placed, copy: Placed, donor: Placed) -> Donation | None:
    to_copy = np.linalg.inv(copy.to_frame) @ composite.to_frame
    whole, to_donor = _moved(donation.box, to_copy), donation.to_donor @ np.linalg.inv(to_copy)
    if _share_within(whole, _frame(copy)) < MIN_IN_FRAME:
        return None
    box = intersection(whole, _frame(copy))
    if (_likeness(copy.view, donor.view, box, to_donor) or 0) < SHOWN:
        return None
    donor_box = intersection(_moved(box, to_donor), donation.donor_box)
    return replace(donation, image_id=copy.image_id, box=box, donor_box=donor_box, to_donor=to_donor)


def _likeness(view: View, other: View, box: Array, to_other: Affine, *, photos_only: bool = False) -> float | None:
    """The share of a box's detail that the other image has too, or None if there is none. All in full-size pixels."""
    from_full_size = np.linalg.inv(view.to_full_size)
    affine = np.linalg.inv(other.to_full_size) @ to_other @ view.to_full_size
    tiles = compare_tiles(view.luma, other.luma, affine, area=PART_AREA, within=transform(from_full_size, box))
    if tiles is None:
        return None
    if photos_only and view.is_photo(tiles.centres).mean() < 0.5 and tiles.texture[0].mean() > PLAIN_TEXTURE:
        return None  # a caption or an emoji covers it, which shows nothing
    detailed = tiles.texture[1] >= np.median(tiles.texture[1]) / 2
    return float((tiles.correlation[detailed] > ALIKE).mean())


def _frame(image: Placed) -> Array:
    return corners(image.view.features.size)[::2]


def _moved(box: Array, affine: Affine) -> Array:
    return bounds(transform(affine, box_corners(box)))


def _share_within(box: Array, other: Array) -> float:
    return box_area(intersection(box, other)) / max(box_area(box), 1)
