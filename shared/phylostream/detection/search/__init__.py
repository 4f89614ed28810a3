"""Probe the index until the posterior names a group, or a new picture."""
