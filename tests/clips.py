"""Clips and animations for tests."""

import io

import av
from PIL import Image, ImageDraw, ImageOps

from tests.photos import encode, photo

CODECS = {"mp4": "libx264", "mov": "mpeg4", "webm": "libvpx"}


def video(frames, container="mp4", rate=10):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(CODECS[container], rate, width=frames[0].width, height=frames[0].height)
        stream.cctx.bit_rate, stream.cctx.thread_count = 600_000, 1
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_image(frame)))
        output.mux(stream.encode())
    return file.getvalue()


def animation(frames, file_format="GIF", milliseconds=500):
    return encode(frames[0], file_format, save_all=True, append_images=frames[1:], duration=milliseconds)


def slide(which):
    return ImageOps.fit(photo(which), (320, 240))


def footage(which, count=40):
    """A camera pans across a photo, while something else crosses in front of it."""
    scene, thing = ImageOps.fit(photo(which), (640, 300)), ImageOps.fit(photo("coins"), (90, 90))
    outline = Image.new("L", thing.size)
    ImageDraw.Draw(outline).ellipse((0, 0, *thing.size), 255)
    frames = [scene.crop((7 * number, number, 7 * number + 320, number + 240)) for number in range(count)]
    for number, frame in enumerate(frames):
        frame.paste(thing, (5 * number, 130 - 2 * number), outline)
    return frames
