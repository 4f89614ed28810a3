"""The third stage: from a group's news to its tree and its events."""
