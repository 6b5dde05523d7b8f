"""The ways between a run's containers and this machine."""
