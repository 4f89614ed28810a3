"""Which group, if any, an image belongs to."""
