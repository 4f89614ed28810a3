"""The second stage: from features to a group."""
