"""The agents, the monitor, the sources and the command line."""
