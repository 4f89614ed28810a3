"""Bluesky, by way of Jetstream."""
