"""What the times at which two images were first seen say of which is the ancestor."""

from collections.abc import Sequence

import numpy as np

from phylostream.geometry import Array, Member

HOUR = 3600
# In log-odds. Most ancestors are seen first, but so are half of all cousins: being earlier says less than being later.
# Dates can be forged, so together these stay under the log-odds of a sure edge, which is 2.2.
FOR_EARLIER, AGAINST_LATER = 0.5, 1.6
HALF_WEIGHT = 4 * HOUR  # the lead that gets half of those
SAME_BATCH = HOUR  # files that reach the service this close together came in no meaningful order
UNDATED = 0.5  # the weight of a lead if either time is only that of arrival, which may be long after publication
TIE_BREAK = 0.05  # in log-odds: any stated lead orders equal pixels, and a stated date goes before none


def head_start(members: Sequence[Member], parents: Array, children: Array) -> Array:
    """What to add to the log-odds of each edge between these members."""
    stated, observed = np.array([(member.stated_at, member.observed_at) for member in members], float).T
    first_seen, is_dated = np.fmin(stated, observed), ~np.isnan(stated)
    lead = np.nan_to_num(first_seen[children] - first_seen[parents])
    both_dated = is_dated[parents] & is_dated[children]
    gap = np.where(both_dated, np.abs(lead), (np.abs(lead) - SAME_BATCH).clip(0))
    weight = np.where(both_dated, 1, UNDATED) * gap / (gap + HALF_WEIGHT)
    order = np.where(both_dated | (gap > 0), np.sign(lead), 1.0 * is_dated[parents] - is_dated[children])
    return np.where(lead > 0, FOR_EARLIER, -AGAINST_LATER) * weight + TIE_BREAK / 2 * order
