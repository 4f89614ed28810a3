import numpy as np

from phylostream.geometry import resizing
from phylostream.phylogeny.decode.decoded import DecodedImage
from phylostream.phylogeny.measure.pairs import COUSIN, PAIR, PARENT
from phylostream.phylogeny.shortlist import selection
from phylostream.phylogeny.shortlist.signatures import UNRELATED, Probe
from tests.photos import encode, photo


def test_a_heavily_edited_image_with_no_parent_is_pooled_although_a_hundred_others_are_nearer():
    orphan, size = 57, 120
    known = np.zeros(size - 1, PAIR)
    known["ends"] = [(0, place) for place in range(1, size)]
    known["distance"], known["relation"] = 0.05, -9
    known["relation"][:, PARENT] = 0
    known["distance"][orphan - 1], known["relation"][orphan - 1, [PARENT, COUSIN]] = 0.6, (-9, 0)
    glances = np.linspace(0.05, 0.2, size)
    glances[orphan], glances[-1] = 0.5, np.inf
    pool = selection.pool_of(glances, known)
    assert {0, orphan} <= set(pool) and size - 1 not in pool
    assert len(pool) == selection.NEAREST + selection.NEEDIEST


def test_a_glance_tells_a_small_crop_from_which_copy_it_was_cut():
    whole, chart = photo("astronaut"), resizing((512, 512), (1, 1))
    chart[:2, 2] += 0.5
    signatures = np.array(
        [Probe(DecodedImage(encode(whole, quality=quality)), chart).signature(chart) for quality in (95, 30)]
    )
    crop = Probe(
        DecodedImage(encode(whole.crop((160, 40, 320, 200)), quality=95)), chart @ [[1, 0, 160], [0, 1, 40], [0, 0, 1]]
    )
    sites = crop.glance_sites()
    near, far = crop.distances(signatures[:, sites], sites, passes=1)
    assert near < far < UNRELATED
