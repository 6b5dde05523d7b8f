"""What runs around the steps: their registration with behave, and the state of a run and a scenario."""
