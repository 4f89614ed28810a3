"""Step 2: lay an arrival exactly over its group."""
