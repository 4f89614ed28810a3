"""Step 7: say what was done along each edge."""
