"""What carries records between the agents: all that adapts Faust and Kafka."""
