"""Who took from whom: how often a link points the right way, and whether its confidence is honest.

    python -m benchmarks.direction PHOTOS --seed 7 [--fit]

Each trial pastes part of one photo into another, and compares the result with the donor alone. That is the hard case:
once the host is held too, the direction is seldom in doubt.
"""

import argparse
import itertools
import random
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from scipy import optimize, special

from phylostream.detection.composites.shared_parts import SharedPart, clues
from phylostream.detection.relations import relate
from phylostream.detection.verification.view import View
from phylostream.features.extraction import extract
from phylostream.imaging.decoding import decode
from phylostream.imaging.encoding import encode
from phylostream.imaging.files import find_files
from phylostream.tuning import tune_process

BANDS = (0.5, 0.65, 0.8, 0.9, 1.0)


def outline(part: Image.Image, rng: random.Random) -> Image.Image:
    """A rectangle, an oval, a rough polygon, or the thing in the middle cut out along its own edge."""
    mask, kind = Image.new("L", part.size), rng.choice(["rectangle", "oval", "polygon", "thing", "thing", "thing"])
    if kind == "thing":
        small, labels = np.asarray(part.resize((64, 64))), np.zeros((64, 64), np.uint8)
        cv2.setRNGSeed(0)
        cv2.grabCut(small, labels, (4, 4, 56, 56), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_RECT)
        if (labels & 1).mean() > 0.2:
            return Image.fromarray((labels & 1) * 255).resize(part.size).filter(ImageFilter.GaussianBlur(0.7))
    if kind == "rectangle":
        return ImageOps.invert(mask)
    turns = np.linspace(0, 2 * np.pi, 40 if kind == "oval" else 9, endpoint=False)
    reach = [0.47 if kind == "oval" else rng.uniform(0.3, 0.5) for _ in turns]
    points = (0.5 + np.column_stack([np.cos(turns), np.sin(turns)]) * np.array(reach)[:, None]) * part.size
    ImageDraw.Draw(mask).polygon(points.ravel().tolist(), 255)
    return mask.filter(ImageFilter.GaussianBlur(rng.choice([0.5, 1, 4])))


def splice(host: Image.Image, donor: Image.Image, rng: random.Random) -> Image.Image:
    width, height = (round(side * (rng.uniform(0.25, 0.8))) for side in donor.size)
    left, top = (round(rng.triangular(0, spare)) for spare in (donor.width - width, donor.height - height))
    part = donor.crop((left, top, left + width, top + height))
    part.putalpha(outline(part, rng))
    part = ImageOps.mirror(part) if rng.random() < 0.3 else part
    part = ImageOps.scale(
        part, min(rng.lognormvariate(-0.25, 0.35), 0.8 * host.width / width, 0.9 * host.height / height)
    )
    part = part.rotate(rng.choice([0, 0, rng.uniform(-25, 25)]), Image.Resampling.BICUBIC, expand=True)
    place = (rng.randint(0, max(0, host.width - part.width)), rng.randint(0, max(0, host.height - part.height)))
    made = host.copy()
    made.paste(ImageEnhance.Brightness(part.convert("RGB")).enhance(rng.uniform(0.8, 1.2)), place, part)
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fit", action="store_true", help="also print the weights that fit these trials best")
    options = parser.parse_args()
    tune_process()
    rng, paths, leanings, found = random.Random(options.seed), find_files([options.photos]), [], []
    for _ in range(options.trials):
        host, donor = (Image.fromarray(decode(path.read_bytes(), longest=640).pixels) for path in rng.sample(paths, 2))
        made, source = (
            View(extract(encode(each, quality=rng.randint(70, 92)))) for each in (splice(host, donor, rng), donor)
        )
        if isinstance(part := relate(made, source), SharedPart):
            leanings.append(part.leaning)
            found += [] if part.is_certain else [clues(made, source, part.overlap)]
    print(f"The part was found in {len(leanings)} of {options.trials} trials.")
    confidence, right = special.expit(np.abs(leanings)), np.array(leanings) > 0
    for low, high in itertools.pairwise(BANDS):
        if (band := (confidence > low) & (confidence <= high)).any():
            print(f"{low} to {high}: {band.sum()}, said {confidence[band].mean():.2f}, right {right[band].mean():.2f}")
    if options.fit:
        table = np.array(found)
        fitted = optimize.minimize(
            lambda weights: np.logaddexp(0, -table @ weights).sum() + weights @ weights / 8, table[0] * 0
        )
        print("CLUE_WEIGHTS:", fitted.x.round(2).tolist())


if __name__ == "__main__":
    main()
