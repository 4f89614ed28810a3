"""Random pictures that no camera made: charts, pages of text, chats, and flat art."""

from random import Random

from PIL import Image, ImageDraw, ImageOps

from phylostream.synthetic.lettering import BLACK, WHITE, any_colour, backdrop, font, words


def drawing(photo: Image.Image, rng: Random) -> Image.Image:
    """Some are drawn large and reduced, which gives smooth edges. A page may show the photo."""
    size, fineness = (rng.randint(380, 1000), rng.randint(380, 900)), rng.choice([1, 1, 2])
    paper = rng.choice([WHITE, WHITE, backdrop(rng)])
    image = Image.new("RGB", (size[0] * fineness, size[1] * fineness), paper)
    ink = BLACK if sum(paper) > 380 else WHITE
    for part in rng.choice([[_chart], [_page], [_page], [_bubbles], [_shapes], [_shapes, _page], [_emblem]]):
        part(image, ink, rng)
    if rng.random() < 0.2:
        side = round(min(image.size) * rng.uniform(0.1, 0.6))
        image.paste(ImageOps.fit(photo, (side, side)), (rng.randint(0, image.width - side), image.height // 8))
    return image.reduce(fineness)


def _chart(image: Image.Image, ink: tuple[int, int, int], rng: Random) -> None:
    draw, (width, height), face = ImageDraw.Draw(image), image.size, font(image.height / 32, rng)
    draw.text((width / 12, height / 40), words(4, rng), ink, font(height / 18, rng))
    for row in range(2, 10):
        draw.line((width / 12, height * row / 10, width * 0.95, height * row / 10), (200, 200, 200))
        draw.text((width / 50, height * row / 10), str(rng.randrange(100)), ink, face)
    count, colour = rng.randint(5, 14), any_colour(rng)
    points = [(width * (0.1 + 0.8 * step / count), height * rng.uniform(0.2, 0.85)) for step in range(count)]
    has_bars = rng.random() < 0.5
    for x, y in points:
        draw.text((x, height * 0.92), words(1, rng)[:4], ink, face)
        if has_bars:
            draw.rectangle((x, y, x + 0.6 * width / count, height * 0.9), colour)
    if not has_bars:
        draw.line(points, colour, rng.randint(2, 6))


def _page(image: Image.Image, ink: tuple[int, int, int], rng: Random) -> None:
    draw, size = ImageDraw.Draw(image), image.width / rng.uniform(18, 50)
    face, y = font(size, rng), size
    while y < image.height - 2 * size:
        if rng.random() < 0.15:
            draw.line((size, y, image.width - size, y), ink)
        else:
            draw.text((size, y), words(rng.randint(1, 9), rng), ink, face)
        y += size * rng.choice([1.3, 1.3, 1.3, 3, 5])


def _bubbles(image: Image.Image, ink: tuple[int, int, int], rng: Random) -> None:
    draw, size = ImageDraw.Draw(image), image.width / rng.uniform(20, 34)
    face, tints = font(size, rng), [(235, 235, 240), tuple(170 + level // 3 for level in any_colour(rng))]
    draw.rectangle((0, 0, image.width, 3 * size), any_colour(rng))
    for y in range(round(4 * size), image.height, round(size * rng.uniform(2.6, 4))):
        side, text = rng.randrange(2), words(rng.randint(1, 4), rng)
        at, anchor = ((size, y), "la") if side else ((image.width - size, y), "ra")
        left, top, right, bottom = draw.textbbox(at, text, face, anchor)
        draw.rounded_rectangle((left - 9, top - 9, right + 9, bottom + 9), 9, tints[side])
        draw.text(at, text, BLACK, face, anchor)


def _shapes(image: Image.Image, ink: tuple[int, int, int], rng: Random) -> None:
    draw, palette = ImageDraw.Draw(image), [any_colour(rng) for _ in range(rng.randint(2, 8))]
    edge, width = rng.choice([None, ink, WHITE]), rng.randint(1, 5)
    for _ in range(rng.randint(5, 50)):
        x, y = (side * rng.uniform(0.2, 0.8) for side in image.size)
        circle = x, y, min(image.size) * rng.uniform(0.03, 0.2)
        draw.regular_polygon(circle, rng.choice([3, 4, 5, 6, 40]), rng.randrange(90), rng.choice(palette), edge, width)


def _emblem(image: Image.Image, ink: tuple[int, int, int], rng: Random) -> None:
    draw, x, y = ImageDraw.Draw(image), image.width / 2, image.height / 2
    radius, colour = min(image.size) * rng.uniform(0.05, 0.2), rng.choice([ink, any_colour(rng)])
    draw.regular_polygon((x, y, radius), rng.choice([3, 5, 40]), rng.randrange(90), None, colour, rng.randint(2, 8))
    draw.text((x, y + 1.3 * radius), words(2, rng, capitals=True), colour, font(radius / 2, rng), "ma")
