"""What every service process has: its life, shared resources, health, logs and metrics."""
