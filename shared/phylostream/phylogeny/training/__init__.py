"""Fits the shipped model on families grown from a folder of photos. Nothing here is used at run time."""
