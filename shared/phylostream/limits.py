"""The largest image that is accepted."""

MAX_BYTES = 50 * 2**20
MAX_PIXELS = 120_000_000  # above a 108 MP phone photo
MAX_SIDE = 100_000  # pixels; decoders spend memory on every row, however narrow
