"""Live image provenance: which images are copies of one picture, and who derived from whom."""
