"""Images that are made of several pictures."""
