"""The jobs that run beside the agents."""
