"""The first stage: from a published record to stored features."""
