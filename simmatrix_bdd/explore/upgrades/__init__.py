"""The claim `upgrades`: its points, the orders of a rollout, and the advice that follows from them."""
