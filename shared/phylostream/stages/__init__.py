"""The three stages, as synchronous code that knows nothing of Kafka."""
