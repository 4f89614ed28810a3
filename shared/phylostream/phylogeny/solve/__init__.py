"""Step 6: from odds to a tree with confidences."""
