"""Step 4: the evidence on a pair of images."""
