"""Fit the densities that the search weighs distances by."""
