"""Step 5: from evidence to the odds of each edge."""
