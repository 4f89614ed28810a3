"""The running pipeline: the agents, what carries records between them, and the jobs beside them."""
