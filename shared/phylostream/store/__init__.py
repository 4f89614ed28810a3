"""Durable state: SQL for everything but the files themselves, which are in an object store."""
