"""Check a proposed match on the pixels."""
