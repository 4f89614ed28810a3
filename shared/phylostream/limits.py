"""The largest image that is accepted, how much of a clip is read, and what counts as a long silence."""

SILENCE = 30 * 86_400  # seconds without a sighting, after which a picture counts as being back

MAX_BYTES = 50 * 2**20
MAX_PIXELS = 120_000_000  # above a 108 MP phone photo
MAX_SIDE = 100_000  # pixels; decoders spend memory on every row, however narrow

MAX_VIDEO_PIXELS = 4096 * 2304  # of one frame; a decoder holds up to 16
# What is decoded of one clip, which bounds its time on any machine alike. The first is 48 s of 1080p.
MAX_DECODED_VIDEO_PIXELS, MAX_DECODED_ANIMATION_PIXELS = 3 * 10**9, 10**9
MAX_DECODED_FRAMES = 20_000
