"""Live image provenance: which images are copies of one picture, and who derived from whom.

`phylostream.analysis.analyze` works on files, and `phylostream.client` talks to a running service.
"""
