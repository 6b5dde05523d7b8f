"""Playing one scenario on a deployment, event by event. `SimFleet` is the way in."""
