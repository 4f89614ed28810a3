"""Step 3: choose the few members that an arrival is compared with."""
