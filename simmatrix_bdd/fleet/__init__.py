"""Running one case on any backend: starts a deployment, plays the scenario and waits. `SimFleet` is the way in."""
