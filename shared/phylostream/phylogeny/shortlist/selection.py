"""Choose the few members that an image is compared with in full."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from phylostream.geometry import Array
from phylostream.phylogeny.measure.pairs import ANCESTOR, CHILD, DESCENDANT, EVIDENCE, PARENT, RELATION_NAMES

# Given some members' places, their new pairs with the image, in which it is the second.
Compare = Callable[[Array], Array]

# Each of these trades the cost of an arrival for the chance of missing an edge.
FEWEST, MOST = 2, 7  # in the first round
DETOUR = 1.1  # a member is in the first round unless others lead to it by steps this much shorter
MORE_PARENTS, MORE_CHILDREN = 3, 4  # in each later round
UPWARD_ROUNDS = 3  # in which parents are sought; children are for as long as some are found
STRANGER = 0.1  # the promise, as a parent, of a member that is above none of the image's kin
CHILDLESS = 0.045  # what the promise of children falls to while no descendant has been found
LIKELY = 0.25  # by their pair alone, a platform's plain copy is no likelier than not the parent of its memes
NEAREST, NEEDIEST = 28, 20  # in the pool, whose whole signatures are read


class Breadth(NamedTuple):
    """How far the later rounds look."""

    least_as_parent: float  # the promise that a member must have
    least_as_child: float
    parent_falloff: float  # the power of its detour by which that promise falls
    child_falloff: float
    between: float  # the promise of a member that is below an ancestor of the image, and so may lie between the two


NARROW = Breadth(0.25, 0.015, 2, 7.5, 0)
# Signatures say little where one platform has made many copies the same, or where filters swamp the coding noise.
WIDE = Breadth(0.08, 0.002, 0.3, 1.5, 0.7)
MISLEADING = 0.06  # the share of the known pairs that must be like that
TWINS, UNEVEN = 0.4, np.log(0.07)  # the columns "identical" and "unevenness" of such pairs


def pool_of(glances: Array, known: Array) -> Array:
    """The nearest members, their parents, and those likeliest to be the image's children.

    A heavily edited child is far from everything.
    `glances` are rough distances, infinite where unmeasured, and `known` holds the pairs of the measured members.
    """
    measured = np.flatnonzero(np.isfinite(glances))
    nearest, rest = np.split(measured[np.argsort(glances[measured], kind="stable")], [NEAREST])
    ends, settled = known["ends"], np.zeros(len(glances))
    np.maximum.at(settled, ends, np.exp(known["relation"][:, [CHILD, PARENT]].astype(float)))
    need = _need(settled[rest], _detours(glances.clip(max=1e9), ends, known["distance"])[rest], NARROW)
    # The nearest may all be siblings, which are nearer to each other than to their parent.
    is_elder = np.isin(ends[:, ::-1], nearest[:FEWEST]) & (known["relation"][:, [PARENT, CHILD]] > np.log(LIKELY))
    return np.unique(np.concatenate([nearest, rest[np.argsort(-need, kind="stable")[:NEEDIEST]], ends[is_elder]]))


def search(pool: Array, distances: Array, known: Array, compare: Compare) -> Array:
    """Compare an image with those in `pool` (sorted places) that could be its parent or its children.

    `distances` are its signature's from theirs, and `known` holds every earlier pair with an end in the pool.
    The first round goes by distance. Each later one follows up what has been found.
    """
    slots = np.searchsorted(pool, known["ends"]).clip(max=len(pool) - 1)
    pooled = pool[slots] == known["ends"]
    inner = pooled.all(axis=1)
    detours = _detours(distances, slots[inner], known["distance"][inner])
    order = np.lexsort((distances, detours))
    chosen = order[: np.clip(np.count_nonzero(detours < DETOUR), FEWEST, MOST)]

    # The chance that each end of a known pair is the other's parent, or is its ancestor of any kind.
    chances = np.exp(known["relation"].astype(float))
    fathers = chances[:, [PARENT, CHILD]]
    precedes = fathers + chances[:, [ANCESTOR, DESCENDANT]]
    above, settled = np.zeros((len(pool), len(pool))), np.zeros(len(pool))
    above[slots[inner], slots[inner, ::-1]] = precedes[inner]
    np.maximum.at(settled, slots[pooled], fathers[:, ::-1][pooled])

    rounds, found, is_done = [], np.zeros((len(pool), len(RELATION_NAMES))), np.zeros(len(pool), bool)
    misleading = _is_misleading(known)
    while len(chosen):
        rounds.append(compare(pool[chosen]))
        found[chosen], is_done[chosen] = np.exp(rounds[-1]["relation"].astype(float)), True
        breadth = WIDE if np.concatenate([misleading, *map(_is_misleading, rounds)]).mean() > MISLEADING else NARROW
        is_below = found[:, CHILD] + found[:, DESCENDANT]
        # Its own ancestors are those of its near kin. It may be the missing parent of any member that has no plain one.
        doubt = 1 - found[:, PARENT].max()
        below_ancestors = (found[:, PARENT] + found[:, ANCESTOR]) @ above
        kinship = np.maximum(above[:, is_done].max(axis=1), breadth.between * below_ancestors).clip(max=1)
        upward = (STRANGER + kinship) * doubt / detours**breadth.parent_falloff * (len(rounds) < UPWARD_ROUNDS)
        is_fruitful = len(rounds) == 1 or (found[chosen, CHILD] > settled[chosen]).any()
        downward = _need(settled, detours, breadth) * CHILDLESS ** (1 - is_below.max()) / 2 * is_fruitful
        upward[is_done] = downward[is_done] = 0
        chosen = np.union1d(
            _best(upward, MORE_PARENTS, breadth.least_as_parent), _best(downward, MORE_CHILDREN, breadth.least_as_child)
        )
    return np.concatenate(rounds)


def _is_misleading(pairs: Array) -> Array:
    identical, jpeg, examined, unevenness = (
        pairs["evidence"][..., EVIDENCE.index(name)].min(axis=1)
        for name in ("identical", "jpeg", "examined", "unevenness")
    )
    return (identical * jpeg > TWINS) | ((examined > 0) & (unevenness > UNEVEN))


def _need(settled: Array, detours: Array, breadth: Breadth) -> Array:
    """In proportion to the odds that a member is the image's child, given the chance that it has its parent already.

    The power is from a logistic fit to generated families.
    """
    return (1.02 - settled) ** 1.8 / detours**breadth.child_falloff


def _best(promise: Array, most: int, least: float) -> Array:
    best = np.argsort(-promise, kind="stable")[:most]
    return best[promise[best] > least]


def _detours(distances: Array, links: Array, lengths: Array) -> Array:
    """Each distance, over the longest step of the gentlest way round through `links` of shape (m, 2).

    The nearest members are often each other's near copies. The ones that matter are those that the image would
    join in a minimum spanning tree, and for them this is 1.
    """
    starts, ends, lengths = links.T.ravel(), links[:, ::-1].T.ravel(), np.tile(lengths, 2)
    longest_step = distances.astype(np.float32)
    for _ in range(3):
        np.minimum.at(longest_step, ends, np.maximum(longest_step[starts], lengths))
    return distances / longest_step
