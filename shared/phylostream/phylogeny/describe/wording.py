"""Say an edge's edits in one plain sentence, both as things done and as mere differences."""

from collections.abc import Iterator
from typing import NamedTuple

from phylostream.geometry import Size
from phylostream.phylogeny.describe.edits import Box, Edits, Patch


class Phrase(NamedTuple):
    done: str
    seen: str


SCALES = {
    0.25: Phrase("reduced to a quarter", "a quarter of the size"),
    0.5: Phrase("halved", "half the size"),
    2.0: Phrase("doubled", "twice the size"),
}
TURNS = {90: "turned a quarter left", -90: "turned a quarter right", 180: "turned upside down"}
FORMAT_NAMES = {"WEBP": "WebP"}
ALTERED = {
    "overlay": Phrase("text or graphics added", "has text or graphics"),
    "hidden": Phrase("detail hidden", "hides detail"),
    "content": Phrase("content changed", "shows different content"),
    "picture": Phrase("another picture set in", "has another picture set in"),
}
UNDONE = {
    "overlay": Phrase("without the text or graphics", "lacks the text or graphics"),
    "hidden": Phrase("shows what was hidden", "shows what the other hides"),
}
ADDED = {
    "content": Phrase("shows more", "shows more"),
    "overlay": Phrase("caption added", "has a caption"),
    "picture": Phrase("another picture added", "has another picture"),
    "frame": Phrase("border added", "has a border"),
}
FRAMED = Phrase("frame added", "has a frame")
MOST_PLACES = 2  # are named; more are counted
VISIBLE_TONE, VISIBLE_CONTRAST, VISIBLE_CAST = 0.02, 0.05, 6


def in_words(edits: Edits, parent: Size, child: Size) -> Phrase:
    """Such as "cropped to 62%, halved, caption added at the bottom". A crop's share is of the area."""
    phrases = [*_shape(edits, parent), *_look(edits), *_added(edits, child), *_altered(edits, child)]
    if edits.get("unaligned"):
        phrases.append(Phrase(*["cannot be lined up exactly, so local changes are unknown"] * 2))
    if encoding := edits.get("reencoded"):
        name = FORMAT_NAMES.get(encoding["format"], encoding["format"])
        if encoding["format"] != encoding["parent_format"]:
            phrases.append(Phrase(f"converted to {name}", f"in {name} format"))
        elif not phrases:
            quality = f" at quality {encoding['quality']}" * bool(encoding["quality"])
            phrases.append(Phrase(f"saved again as {name}{quality}", "differs only in compression"))
    phrases = phrases or [Phrase(*["same pixels in a different file"] * 2)]
    return Phrase(*(", ".join(words) for words in zip(*phrases, strict=True)))


def _shape(edits: Edits, parent: Size) -> Iterator[Phrase]:
    if (crop := edits.get("crop")) is not None:
        share = min(0.99, crop["width"] * crop["height"] / (parent[0] * parent[1]))
        yield Phrase(f"cropped to {share:.0%}", f"shows {share:.0%} of it")
    if edits.get("mirror"):
        yield Phrase("mirrored", "a mirror image")
    if rotation := edits.get("rotation"):
        angle = f"{abs(rotation):g}° {'left' if rotation > 0 else 'right'}"
        turn = TURNS.get(round(rotation))
        yield Phrase(turn or f"rotated {angle}", turn or f"at an angle of {angle}")
    if abs((scale := edits["scale"]) - 1) > 0.005:
        resized = Phrase(f"{'reduced' if scale < 1 else 'enlarged'} to {scale:.0%}", f"{scale:.0%} of the size")
        yield SCALES.get(round(scale, 2), resized)
    if stretch := edits.get("stretch"):
        proportions = f"{max(stretch, 1 / stretch) - 1:.0%} {'wider' if stretch > 1 else 'taller'}"
        yield Phrase(f"stretched {proportions}", proportions)


def _look(edits: Edits) -> Iterator[Phrase]:
    if edits.get("negative"):
        yield Phrase("made negative", "a negative of it")
    colour = edits.get("colour")
    if is_grey := colour is not None and colour["saturation"] < 0.1 and colour["cast"] < 3:
        yield Phrase("made black and white", "black and white")
    if edits.get("filtered"):
        yield Phrase("filter applied", "differs in tone and colour")
        return
    if tone := edits.get("tone"):
        brightness, contrast = tone["brightness"], tone["contrast"]
        if abs(brightness - 1) > VISIBLE_TONE:
            yield Phrase("brightened", "brighter") if brightness > 1 else Phrase("darkened", "darker")
        if min(abs(contrast - 1), abs(contrast - brightness)) > VISIBLE_CONTRAST:
            raised = contrast > 1
            yield Phrase("contrast raised", "more contrast") if raised else Phrase("contrast lowered", "less contrast")
    if colour is None or is_grey:
        return
    if colour["cast"] > VISIBLE_CAST or abs(colour["saturation"] - 1) < 0.08:
        yield Phrase("colours shifted", "different colours")
    elif colour["saturation"] > 1:
        yield Phrase("colours strengthened", "stronger colours")
    else:
        yield Phrase("colours faded", "weaker colours")


def _added(edits: Edits, child: Size) -> Iterator[Phrase]:
    for kind, phrase in ADDED.items():
        sides = [_side(patch, child) for patch in edits.get("added", []) if patch.get("kind") == kind]
        if len(sides) > MOST_PLACES:
            yield FRAMED if kind == "frame" else _at(phrase, f"on {len(sides)} sides")
        elif sides:
            yield _at(phrase, f"at the {' and '.join(sides)}")


def _altered(edits: Edits, child: Size) -> Iterator[Phrase]:
    found: dict[Phrase, list[str]] = {}
    for patch in edits.get("altered", []):
        found.setdefault(_phrase_for(patch), []).append(_place(patch, child))
    for phrase, places in found.items():
        distinct = list(dict.fromkeys(places))
        yield _at(phrase, "in several places" if len(distinct) > MOST_PLACES else " and ".join(distinct))


def _phrase_for(patch: Patch) -> Phrase:
    kind = patch.get("kind", "content")
    if patch.get("marked") == "parent":
        return UNDONE.get(kind, ALTERED["content"])
    return ALTERED[kind]


def _at(phrase: Phrase, place: str) -> Phrase:
    return Phrase(*(f"{words} {place}" for words in phrase))


def _side(strip: Box, size: Size) -> str:
    if strip["width"] == size[0]:
        return "top" if 2 * strip["y"] + strip["height"] < size[1] else "bottom"
    return "left" if 2 * strip["x"] + strip["width"] < size[0] else "right"


def _place(box: Box, size: Size) -> str:
    if box["width"] * box["height"] > size[0] * size[1] / 2:
        return "across the picture"
    row = ("top", "", "bottom")[min(2, int(3 * (box["y"] + box["height"] / 2) / size[1]))]
    column = ("left", "", "right")[min(2, int(3 * (box["x"] + box["width"] / 2) / size[0]))]
    return f"at the {row} {column}".replace("  ", " ").strip() if row or column else "in the middle"
