"""Tell one setting round two pictures from one picture. An app shows the same advert and avatars beside every post."""

import cv2
import numpy as np

from phylostream.detection.verification.agreement import MIN_AGREEING, SAME_SHAPES
from phylostream.detection.verification.tiles import Tiles
from phylostream.detection.verification.view import View
from phylostream.detection.verification.warps import project
from phylostream.features.graphics import CELL
from phylostream.geometry import Array

NO_LIKENESS = 0.38  # a correlation
MAX_DIFFERING = 0.66  # of what is a photograph in both, whatever else agrees

PAGE_TONE, PAPER_TOLERANCE, BARE_TEXTURE = 0.13, 0.09, 0.012  # of an image's range of tones
MIN_BLANK, MIN_BARE = 0.35, 0.12  # of a page's tiles, that have the paper's tone, and have nothing on them either
MIN_ISLANDS = 10  # words and icons that both have; a thing on a plain backdrop is one island
MAX_ON_EDGE = 0.15  # of the overlap's outermost tiles; what runs along more is a banner or a frame
MAX_SETTING_PICTURES = 0.2  # of its area
MIN_SLOT = 3  # tiles
OTHER_PICTURE = 0.45  # of the largest picture that agrees


def pictured(first: View, second: View, tiles: Tiles) -> Array:
    """The tiles that show a photograph with something in it, in both images."""
    return first.is_picture(tiles.centres) & second.is_picture(project(tiles.warp, tiles.centres))


def is_another_post(first: View, second: View, tiles: Tiles) -> bool:
    """Whether what agrees is only the setting, and the picture in it is another."""
    if (unrelated := tiles.correlation < NO_LIKENESS).sum() < MIN_SLOT:
        return False
    if unrelated.sum() > MIN_AGREEING:
        in_both = pictured(first, second, tiles)
        if (in_both & unrelated).sum() > max(MIN_AGREEING, MAX_DIFFERING * in_both.sum()):
            return True
    return any(_has_other_slot(tiles, page) for page in (0, 1)) and _islands(tiles) >= MIN_ISLANDS


def is_bare_setting(crop: View, whole: View) -> bool:
    """Whether it is a piece of a page with hardly a picture in it. That would match every page of the app."""
    if not crop.features.page or crop.pictures.mean() > MAX_SETTING_PICTURES:
        return False
    tones = cv2.blur(whole.luma, (CELL, CELL))[::CELL, ::CELL]
    return bool((np.abs(tones - np.median(tones)) < PAGE_TONE * np.ptp(tones)).mean() > 1 - MIN_BLANK)


def _has_other_slot(tiles: Tiles, page: int) -> bool:
    """Whether this one of the two is mostly blank, and its main picture is not the other's."""
    darkest, paper, lightest = np.quantile(tiles.brightness, [0.03, 0.5, 0.97], axis=1)[..., None]
    spans, alike = lightest - darkest + 1, tiles.correlation > SAME_SHAPES
    filled, textures = np.abs(tiles.brightness - paper) > PAGE_TONE * spans, tiles.texture / spans
    blank = np.abs(tiles.brightness - paper)[page] < PAPER_TOLERANCE * spans[page]
    bare = blank & (~alike | (textures[page] < BARE_TEXTURE / 3))
    is_extreme = min(lightest[page] - paper[page], paper[page] - darkest[page]) < PAGE_TONE * spans[page]
    if not is_extreme or blank.mean() < MIN_BLANK or bare.mean() < MIN_BARE:
        return False
    detailed = textures > 1.5 * np.median(textures[:, bare], axis=1, keepdims=True) + BARE_TEXTURE
    # A sticker or a ring is there in one image only.
    differs = ~alike & (filled | detailed).all(axis=0) & detailed.any(axis=0)
    blobs, edge = tiles.blobs(differs), ~tiles.inner(np.ones_like(differs))
    on_edge = np.bincount(blobs, edge & differs)
    differs &= (on_edge < np.minimum(MAX_ON_EDGE * edge.sum(), np.bincount(blobs) / 3))[blobs]
    other, same = (np.bincount(tiles.blobs(each), each).max() for each in (differs, alike & tiles.inner(filled[page])))
    return bool(other >= max(MIN_SLOT, OTHER_PICTURE * same))


def _islands(tiles: Tiles) -> int:
    """How many separate patches of strong detail the two have in common."""
    ours, theirs = tiles.details
    shared = (ours * theirs > ours.std() * theirs.std() / 2).astype(np.uint8)
    _, _, blobs, _ = cv2.connectedComponentsWithStats(cv2.dilate(shared, np.ones((3, 3), np.uint8)))
    return int((blobs[1:, cv2.CC_STAT_AREA] > 20).sum())
