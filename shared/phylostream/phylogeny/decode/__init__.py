"""Step 1: what the comparisons need of one image."""
