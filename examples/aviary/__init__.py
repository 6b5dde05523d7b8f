"""Five NATS agents that hear birds, name them and record sightings."""
