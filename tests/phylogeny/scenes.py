"""Families with known trees and geometry, and lineages grown from them."""

from random import Random

import numpy as np
from PIL import Image

from phylostream.imaging.decoding import decode, image_id
from phylostream.phylogeny.lineage import DecodedImages, Lineage
from phylostream.synthetic import editors
from phylostream.synthetic.families import Copy, Habits, as_members, grow
from tests.photos import encode, photo

PLAIN = Habits(
    ((editors.trim, 1), (editors.stretch, 1), (editors.levels, 0.5)),
    lambda image, rng: encode(image, quality=rng.randint(65, 88)),
)


def first(name="astronaut", side=384, **options):
    image = photo(name)
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return copy(None, image, **{"quality": 92} | options)


def copy(parent, image, affine=editors.SAME, **options):
    data = encode(image, **options)
    from_original = affine @ parent.from_original if parent else np.eye(3)
    return Copy(image_id(data), data, image.size, parent and parent.id, from_original)


def pixels(parent):
    return Image.fromarray(decode(parent.data).pixels)


def family(size, name="astronaut", seed=0, side=384):
    return grow(first(name, side), size, PLAIN, Random(seed))


def members(copies):
    return as_members(copies, Random(0))


def images(copies, **options):
    return DecodedImages({each.id: each.data for each in copies}.__getitem__, **options)


def grown(copies):
    lineage = Lineage(images(copies))
    for member in members(copies):
        lineage.add(member)
    return lineage


def parents(placements):
    return {identity: placement.parent for identity, placement in placements.items()}


def truth(copies):
    return {each.id: each.parent for each in copies}
