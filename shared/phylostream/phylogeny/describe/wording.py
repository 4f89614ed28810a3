"""Say an edge's edits in one plain sentence."""

from collections.abc import Iterator

from phylostream.geometry import Size
from phylostream.phylogeny.describe.edits import Box, Edits

SCALES = {0.25: "reduced to a quarter", 0.5: "halved", 2.0: "doubled"}
TURNS = {90: "turned a quarter left", -90: "turned a quarter right", 180: "turned upside down"}
FORMAT_NAMES = {"WEBP": "WebP"}


def summarize(edits: Edits, parent: Size, child: Size) -> str:
    """Such as "cropped to 62%, halved, caption added at the bottom". A crop's share is of the area."""
    phrases = [*_shape(edits, parent), *_look(edits), *_additions(edits, child)]
    if encoding := edits.get("reencoded"):
        name = FORMAT_NAMES.get(encoding["format"], encoding["format"])
        if encoding["format"] != encoding["parent_format"]:
            phrases.append(f"converted to {name}")
        elif not phrases:
            phrases.append(
                f"saved again as {name}" + (f" at quality {encoding['quality']}" * bool(encoding["quality"]))
            )
    return ", ".join(phrases) or "same pixels in a different file"


def _shape(edits: Edits, parent: Size) -> Iterator[str]:
    if crop := edits.get("crop"):
        yield f"cropped to {min(0.99, crop['width'] * crop['height'] / (parent[0] * parent[1])):.0%}"
    if edits.get("mirror"):
        yield "mirrored"
    if rotation := edits.get("rotation"):
        yield TURNS.get(round(rotation), f"rotated {abs(rotation):g}° {'left' if rotation > 0 else 'right'}")
    if abs((scale := edits["scale"]) - 1) > 0.005:
        yield SCALES.get(round(scale, 2), f"{'reduced' if scale < 1 else 'enlarged'} to {scale:.0%}")
    if stretch := edits.get("stretch"):
        yield f"stretched {max(stretch, 1 / stretch) - 1:.0%} {'wider' if stretch > 1 else 'taller'}"


def _look(edits: Edits) -> Iterator[str]:
    if tone := edits.get("tone"):
        brightness, contrast = tone["brightness"], tone["contrast"]
        if abs(brightness - 1) > 0.02:
            yield "brightened" if brightness > 1 else "darkened"
        if abs(contrast - 1) > 0.02 and abs(contrast - brightness) > 0.02:
            yield "contrast raised" if contrast > 1 else "contrast lowered"
    if colour := edits.get("colour"):
        if colour["saturation"] < 0.1 and colour["cast"] < 3:
            yield "made black and white"
        elif colour["cast"] > 6 or abs(colour["saturation"] - 1) < 0.08:
            yield "colours shifted"
        else:
            yield "colours strengthened" if colour["saturation"] > 1 else "colours faded"


def _additions(edits: Edits, child: Size) -> Iterator[str]:
    added, altered = edits.get("added", []), edits.get("altered", [])
    if len(added) > 2:
        yield "frame added"
    elif len(added) == 1 and added[0]["width"] == child[0]:
        yield f"caption added {_place(added[0], child)}"
    elif added:
        yield "border added " + " and ".join(_place(box, child) for box in added)
    places = {_place(box, child): box for box in reversed(altered)}
    if len(places) > 2:
        yield f"altered in {len(altered)} places"
        return
    for place, box in reversed(places.items()):
        is_strip = box["width"] > 0.8 * child[0] and box["height"] < 0.3 * child[1] and "middle" not in place
        yield f"caption added {place}" if is_strip else f"altered {place}"


def _place(box: Box, size: Size) -> str:
    row = ("top", "", "bottom")[min(2, int(3 * (box["y"] + box["height"] / 2) / size[1]))]
    column = ("left", "", "right")[min(2, int(3 * (box["x"] + box["width"] / 2) / size[0]))]
    return f"at the {row} {column}".replace("  ", " ").strip() if row or column else "in the middle"
